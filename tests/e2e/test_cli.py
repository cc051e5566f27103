"""The command line's everyday subcommands."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from mnemolog import Memory
from mnemolog.apps.cli.options import parse_time
from tests.support.cli import run, run_json

CHAT = "role,text\nUser,I bought a red kayak\nAssistant,Enjoy it\nUser,ok\nUser,ok\n"


@pytest.fixture(autouse=True)
def _no_model(monkeypatch):
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")


@pytest.fixture
def here(embedded):
    return [*embedded.arguments(), "--space", "u"]


def test_save_import_search_and_verify(backend, tmp_path):
    where = backend.arguments()
    (tmp_path / "chat.csv").write_text(CHAT)
    saved = run_json(
        "save", "A blue kayak", "-s", "u", "--metadata", "team=b", "--metadata", "n=1", *where
    )
    first = run_json("import", tmp_path / "chat.csv", "-s", "u", *where)
    again = run_json("import", tmp_path / "chat.csv", "-s", "u", *where)
    assert (first["added"], again["added"], again["unchanged"]) == (4, 0, 4)

    found = run_json("search", "red kayaks", "-s", "u", *where)
    assert [hit["text"] for hit in found["hits"][:1]] == ["I bought a red kayak"]
    assert (found["hits"][0]["conversation"], found["degraded"]) == ("chat", False)
    filtered = run_json("search", "red kayak", "-s", "u", "-n", 1, "--where", "n=1", *where)
    assert [hit["id"] for hit in filtered["hits"]] == [saved["id"]]

    messages = run_json("log", "--type", "message", *where)["events"]
    assert len(messages) == 4
    assert run_json("log", "--queries", "-n", 2, *where)["events"][0]["id"] == found["query_id"]
    assert run_json("verify", *where)["ok"]
    assert run_json("status", *where)["projections"]["long_term"]["counts"]["record"] == 5
    assert run_json("rebuild", "long_term", *where)["rebuilt"][0]["counts"]["record"] == 5


@pytest.mark.parametrize("name", ["out.jsonl", "out.json"])
def test_an_export_imports_back_the_same(embedded, tmp_path, name):
    user = embedded.open().space("u")
    user.save(" café\n\0 ", metadata={"a": [1.0, None], "e": ""}, source="me")
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    user.short_term.add_messages("chat", [{"role": "assistant", "tool_calls": [call]}])
    user.long_term.store_decision("Go?", {"a": 1}, ["s"], [], metrics=["m"], id="d")
    user.long_term.update_feedback("d", "good", 0)

    where = embedded.arguments()
    run("export", tmp_path / name, "-s", "u", *where)
    run("import", tmp_path / name, "-s", "copy", *where)
    assert run_json("export", "-s", "copy", *where) == run_json("export", "-s", "u", *where)
    assert run_json("import", tmp_path / name, "-s", "copy", *where)["added"] == 0
    assert "--overwrite" in run("export", tmp_path / name, "-s", "u", *where, exit_code=1).stderr


def test_a_bad_row_stops_an_import_before_anything_is_saved(embedded, here, tmp_path):
    file = tmp_path / "chat.jsonl"
    file.write_text('{"text": "fine"}\n{"text": "lone \\ud800"}\n{"text": "also fine"}\n')
    error = run("import", file, *here, exit_code=1).stderr
    assert all(part in error for part in ("line 2", "surrogate", "Nothing was imported"))
    assert embedded.open().events() == []

    result = run("import", file, "--skip-bad-rows", *here)
    assert "line 2" in result.stderr
    assert result.stdout == "Imported 2 items into u, 1 bad row left out.\n"


def test_standard_input_can_be_saved_or_imported(here):
    run("save", "-", *here, input="from a pipe\n")
    run("import", "-", *here, input='{"text": "a piped message"}\n')
    assert [row["text"] for row in run_json("export", *here)] == ["from a pipe", "a piped message"]


def test_a_memory_is_printed_as_text(here):
    run("save", "[bold]kayak[/nope] \x1b[2J :smile:", *here)
    for command in (["search", "kayak"], ["log"]):
        assert r"[bold]kayak[/nope] \x1b[2J :smile:" in run(*command, *here).stdout


@pytest.mark.parametrize(
    ("arguments", "exit_code", "cause"),
    [
        (["save", " ", "-s", "u"], 1, "needs some text"),
        (["save", "x", "-s", ""], 1, "must not be empty"),
        (["save", "x", "-s", "u", "--at", "01/02/2024"], 2, "not a clear time"),
        (["save", "x", "-s", "u", "--at", "2024-03-01 14:00 CST"], 2, "not a clear time"),
        (["save", "x", "-s", "u", "--metadata", "novalue"], 2, "KEY=VALUE"),
        (["search", "x", "-s", "u", "-n", "0"], 1, "limit"),
        (["search", "x", "-s", "u", "--kind", "dream"], 1, "kinds"),
        (["import", "absent.csv", "-s", "u"], 1, "absent.csv"),
        (["export", "-s", "nobody"], 1, "nobody"),
        (["export", "absent/out.jsonl", "-s", "u"], 1, "Cannot write"),
        (["rebuild", "everything"], 1, "long_term"),
        (["log", "--type", "dream"], 2, "message.added"),
        (["status", "--config", "absent.toml"], 1, "absent.toml"),
    ],
)
def test_a_mistake_gets_its_cause_and_no_traceback(embedded, arguments, exit_code, cause):
    embedded.open().space("u").save("x")
    failed = run(*arguments, *embedded.arguments(), "--json", exit_code=exit_code)
    assert cause in failed.stderr and cause in json.loads(failed.stdout)["message"]


def test_reading_from_a_mistyped_folder_does_not_create_it(tmp_path):
    failed = run_json("search", "x", "-s", "u", "--data", tmp_path / "typo", exit_code=1)
    assert failed["error"] == "NotFound"
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM states",
        "UPDATE states SET state = replace(state, 'kayak', 'canoe')",
        "UPDATE states SET state = '{}'",
    ],
)
def test_verify_exits_with_1_on_drift_and_repair_mends_it(embedded, here, damage):
    run("save", "kayak", "--id", "n", *here)
    with closing(sqlite3.connect(embedded.folder / "long_term.db")) as db, db:
        db.execute(damage)
    drift = run_json("verify", *embedded.arguments(), exit_code=1)["drift"]
    assert [(d["projection"], d["space"]) for d in drift] == [("long_term", "u")]
    assert "Repaired 1 difference" in run("verify", "--repair", *embedded.arguments()).stdout
    assert embedded.open().space("u").get("n").text == "kayak"


def test_log_filters(embedded):
    memory = embedded.open()
    memory.space("a").save("one", id="n", source="crm")
    memory.space("b").short_term.add_message("chat", "user", "two")
    memory.space("a").delete("n")

    def positions(*filters):
        return [e["position"] for e in run_json("log", *filters, *embedded.arguments())["events"]]

    assert positions("-s", "a") == positions("--id", "n") == positions("--type", "memory") == [1, 3]
    assert positions("--source", "crm") == [1]
    assert positions("--conversation", "chat") == [2]
    assert positions("-n", 2) == positions("--after", 1, "--since", "1h ago") == [2, 3]
    assert positions("--until", "1h ago") == []


def test_log_reads_back_only_as_far_as_it_must(backend, monkeypatch):
    memory = backend.open()
    user = memory.space("u")
    user.save("early", source="crm")
    user.save_many({"text": f"note {n}"} for n in range(300))
    asked = [user.search(f"note {n}").query_id for n in range(20)]
    memory.flush()
    read = []

    def counting(method):
        def call(*arguments, **options):
            read.extend(page := method(*arguments, **options))
            return page

        return call

    for name in ("events", "queries"):
        monkeypatch.setattr(Memory, name, counting(getattr(Memory, name)))

    def last(field, *filters):
        read.clear()
        return [
            e[field] for e in run_json("log", "-n", 2, *filters, *backend.arguments())["events"]
        ]

    for where in ([], ["-s", "u"]):
        assert last("text", *where) == ["note 298", "note 299"]
        assert len(read) == 2
        assert last("id", "--queries", *where) == asked[-2:]
        assert len(read) < 10
        assert last("text", "--source", "crm", *where) == ["early"]


def test_log_follow_prints_new_events_until_interrupted(embedded):
    user = embedded.open().space("u")
    user.save("first")
    command = [sys.executable, "-m", "mnemolog", "log", "-f", "--json", *embedded.arguments()]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as follower:
        assert json.loads(follower.stdout.readline())["text"] == "first"
        user.save("second")
        assert json.loads(follower.stdout.readline())["text"] == "second"
        follower.send_signal(signal.SIGINT)
    assert follower.returncode == 0


def test_times_are_read_as_people_type_them():
    now = datetime(2026, 3, 10, 12, tzinfo=UTC)
    assert (
        parse_time("2h ago", now) == parse_time("120 minutes ago", now) == now - timedelta(hours=2)
    )
    assert parse_time("a week ago", now) == now - timedelta(days=7)
    local = datetime(2026, 3, 1, 14).astimezone()
    assert parse_time("2026-03-01 14:00", now) == parse_time("1 March 2026 2pm", now) == local
    assert (
        parse_time("2026-03-10 14:00 GMT+2", now) == parse_time("10 Mar 2026 7am EST", now) == now
    )
    assert parse_time("yesterday 14:00", now) == parse_time("14:00", now) - timedelta(days=1)


def test_the_help_lists_every_subcommand():
    listed = run("--help").stdout
    assert all(f"\n  {name} " in listed for name in ("demo", "import", "rollback", "worker"))


def test_an_import_that_replaces_records_says_so(here, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"id,text\n1,from {name}\n")
    assert run("import", tmp_path / "a.csv", *here).stderr == ""
    assert "1 record with the same ids" in run("import", tmp_path / "b.csv", *here).stderr


def test_a_file_too_large_to_hold_is_read_again_and_saved_in_parts(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr("mnemolog.client.transfer._BATCH_BYTES", 1000)
    texts = [f"{number} " + "word " * 100 for number in range(6)]
    (tmp_path / "notes.jsonl").write_text("".join(f'{{"text": "{text}"}}\n' for text in texts))
    user, steps = embedded.open().space("u"), []
    user.import_file(tmp_path / "notes.jsonl", progress=lambda _, done, total: steps.append(done))
    assert steps == [2, 4, 6]
    assert [record.text for record in user.list()] == texts


def test_an_import_takes_feedback_that_has_changed(embedded, tmp_path):
    user, file = embedded.open().space("u"), tmp_path / "decisions.jsonl"
    for feedback, added in (("good", 1), ("good", 0), ("bad", 1)):
        decision = f'"kind": "decision", "decision": {{"feedback": "{feedback}"}}'
        file.write_text(f'{{"id": "d", "text": "Go?", {decision}}}\n')
        assert (user.import_file(file).added, user.get("d").feedback) == (added, feedback)


def test_list_and_conversations_show_pages(here, tmp_path):
    (tmp_path / "chat.csv").write_text(CHAT)
    run("import", tmp_path / "chat.csv", "--conversation", "boats", *here)
    for n in range(4):
        run("save", f"note {n}", "--id", f"my {n}", "--metadata", f"n={n}", *here)

    def texts(*options):
        return [each["text"] for each in run_json("list", *options, *here)["records"]]

    assert texts("--where", 'n={"$gt": 0}', "--where", 'n={"$lt": 2}') == ["note 1"]
    others = ("--where", 'n={"$ne": 0}', "--where", 'n={"$ne": 1}', "--where", '{"$not": {"n": 2}}')
    assert texts(*others, "--kind", "note") == ["note 3"]
    assert texts("--where", '{"$or": [{"n": 0}, {"n": 3}]}') == ["note 0", "note 3"]
    assert texts("--conversation", "boats", "-n", 1) == ["I bought a red kayak"]
    assert "--after 'my 2'" in run("list", "--newest-first", "-n", 2, *here).stdout
    assert texts("--newest-first", "--kind", "note", "--after", "my 2") == ["note 1", "note 0"]
    assert "$gte" in run("list", "--where", "n>=2", *here).stderr
    assert "I bought a red kayak" in run("conversations", *here).stdout
    assert run_json("conversations", *here)["conversations"][0]["count"] == 4
    shown = run("context", "new", "-m", "Which note?", "--where", "n=2", *here).stdout
    assert "note 2" in shown and "note 1" not in shown


def test_update_retention_and_a_complete_export(here, embedded, tmp_path, monkeypatch):
    run("save", "I live in Oslo", "--id", "home", "--metadata", "n=1", *here)
    run("save", "Old", "--at", "2020-01-01", *here)
    run("update", "home", "--text", "I live in Porto", *here)
    run("update", "absent", "--text", "a", *here, exit_code=1)
    monkeypatch.setenv("MNEMOLOG_RETENTION__NOTE", "30d")
    run("retention", "--dry-run", *embedded.arguments())
    assert len(run_json("list", *here)["records"]) == 2
    run("retention", *embedded.arguments())
    [kept] = run_json("list", *here)["records"]
    assert (kept["text"], kept["metadata"]) == ("I live in Porto", {"n": 1})

    run("export", tmp_path / "u.jsonl", "--complete", *here)
    rows = [json.loads(line) for line in (tmp_path / "u.jsonl").read_text().splitlines()]
    assert [row["object"] for row in rows if row["kind"] == "fact"] == ["Porto"]
