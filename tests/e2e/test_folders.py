"""A folder of documents is synced into a space. The handbook is fiction."""

import shutil

import pytest

from mnemolog.errors import UnreadableFile
from tests.support.documents import PICTURE, pdf, word

RETURNS = "# Returns\nWithin 30 days.\n## Kayaks\nBring the paddle.\n## Tents\nDry them first.\n"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "handbook").joinpath("shop").mkdir(parents=True)
    (folder / "shop/returns.md").write_text(RETURNS)
    (folder / "hours.txt").write_text("We open at nine.\n\nWe close at six.\n")
    return folder


def held(user):
    return sorted((record.citation, record.text.splitlines()[-1]) for record in user.list())


def counts(report):
    return report.added, report.replaced, report.removed, report.unchanged


def test_a_hit_and_a_context_name_the_file_and_the_heading_or_page(user, folder):
    (folder / "terms.pdf").write_bytes(pdf("Welcome.", "The warranty lasts two years."))
    (folder / "staff.docx").write_bytes(word((1, "Uniform"), "I live in Graz. Wear green."))
    (folder / "logo.png").write_bytes(b"png")
    (folder / ".draft.md").write_text("Hidden")
    report = user.import_file(folder)
    assert (counts(report), report.skipped, report.ignored) == ((8, 0, 0, 0), [], ["logo.png"])
    assert user.search("returns of kayaks")[0].citation == "shop/returns.md, Returns > Kayaks"
    assert user.search("warranty")[0].citation == "terms.pdf, page 2"
    assert user.search("uniform", where={"file": "staff.docx"})[0].metadata["heading"] == "Uniform"
    prompt = user.build_context("chat", message="How long is the warranty?").messages
    assert 'document "terms.pdf, page 2": "The warranty lasts' in prompt[0]["content"]
    assert not user.semantic.facts("user")


def test_a_sync_writes_only_what_has_changed_and_can_be_rolled_back(memory, user, folder):
    user.save("Not from the folder")
    first, before = user.import_file(folder), user.list()
    memory.flush()  # Enrichers may still be adding what they found in the first import.
    position = user.position()
    again = user.import_file(folder)
    assert (counts(again), again.position, user.position()) == ((0, 0, 0, 5), position, position)

    edited = RETURNS.replace("30", "60").replace("## Tents\nDry them first.", "## Maps\nNever.")
    (folder / "shop/returns.md").write_text(edited)
    (folder / "hours.txt").unlink()
    assert counts(user.import_file(folder)) == (2, 1, 3, 1)
    texts = [record.text.splitlines()[-1] for record in user.list()]
    assert texts == ["Not from the folder", "Within 60 days.", "Bring the paddle.", "Never."]
    assert counts(user.import_file(folder)) == (0, 0, 0, 3)
    assert user.as_of(first.position).list() == before
    user.rollback(to=first.position)
    assert counts(user.import_file(folder)) == (2, 1, 3, 1)
    assert memory.verify().ok


def test_what_was_deleted_or_reverted_is_synced_again(user, folder):
    user.import_file(folder, source="handbook")
    whole = held(user)
    user.delete(user.search("paddle")[0].id)
    assert counts(user.import_file(folder, source="handbook")) == (1, 0, 0, 4)
    user.revert(source="handbook")
    assert not user.list()
    assert user.import_file(folder, source="handbook").added == 5
    assert held(user) == whole


def test_a_file_that_cannot_be_read_is_named_each_time_and_loses_nothing(user, folder, tmp_path):
    user.import_file(folder)
    whole = held(user)
    (folder / "shop/returns.md").write_bytes(bytes(range(256)) * 9)
    (folder / "scan.pdf").write_bytes(pdf(PICTURE))
    (folder / "old.doc").write_bytes(b"old")
    (folder / "big.md").write_text("---\nsize: 99999999999999999999999\n---\nNew")
    (tmp_path / "private.md").write_text("Outside")
    (folder / "link.md").symlink_to(tmp_path / "private.md")
    for _ in range(2):
        named = [line.removeprefix(f"{folder}/") for line in user.import_file(folder).skipped]
        files = sorted(line.replace(",", ":").split(":")[0] for line in named)
        assert files == ["big.md", "link.md", "old.doc", "scan.pdf", "shop/returns.md"]
    assert held(user) == whole


def test_a_moved_folder_is_known_again_and_another_of_its_name_takes_nothing(
    user, folder, tmp_path
):
    user.import_file(folder)
    renamed = folder.rename(tmp_path / "manual")
    assert counts(user.import_file(renamed)) == (0, 0, 0, 5)
    (tmp_path / "moved").mkdir()
    moved = renamed.rename(tmp_path / "moved/handbook")
    (moved / "hours.txt").write_text("We open at nine.")
    assert counts(user.import_file(moved)) == (0, 0, 1, 4)
    (other := tmp_path / "other/handbook").mkdir(parents=True)
    (other / "hours.txt").write_text("The depot never closes.")
    assert counts(user.import_file(other)) == (1, 0, 0, 0)
    (other / "hours.txt").unlink()
    assert counts(user.import_file(other)) == (0, 0, 1, 0)
    assert len(user.list()) == 4


def test_folders_with_files_in_common_keep_their_own_sections(user, folder, tmp_path):
    (folder / "own.txt").write_text("Kayaks")
    user.import_file(folder)
    other = shutil.copytree(folder, tmp_path / "tents/handbook")
    assert counts(user.import_file(other)) == (0, 0, 0, 6)
    (other / "own.txt").rename(other / "theirs.txt")
    assert [counts(user.import_file(each)) for each in (other, folder, other)] == [
        (6, 0, 0, 0),
        *[(0, 0, 0, 6)] * 2,
    ]


def test_a_section_is_still_its_files_once_redacted_or_updated(embedded, folder):
    user = embedded.open(redact=lambda text: text.replace("hours", "[x]")).space("ana")
    assert [counts(user.import_file(folder)) for _ in range(2)] == [(5, 0, 0, 0), (0, 0, 0, 5)]
    user.update(user.search("nine")[0].id, metadata={"checked": True})
    (folder / "hours.txt").unlink()
    assert counts(user.import_file(folder)) == (0, 0, 2, 3)


def test_a_source_and_a_name_identify_a_folder_wherever_it_is(user, folder, tmp_path):
    user.import_file(folder, source="handbook")
    shutil.rmtree(folder)
    (checkout := tmp_path / "checkout/handbook").mkdir(parents=True)
    (checkout / "hours.txt").write_text("We never close.")
    user.import_file(checkout, source="handbook")
    assert held(user) == [("hours.txt", "We never close.")]


def test_a_folder_of_no_documents_or_of_exported_chats_is_refused(user, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    with pytest.raises(UnreadableFile, match="it has no documents"):
        user.import_file(empty)
    (empty / "conversations.json").write_text("[]")
    with pytest.raises(UnreadableFile, match=r"Import conversations\.json in it"):
        user.import_file(empty)
