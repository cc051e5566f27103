"""The Memories view, and putting right what it shows."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browsing import button, confirm, facts, go, press, region, texts

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("memories")]

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>&amp;#?'
SAID = "I live in Prto. The view is grand."


def open_line(page, user, title, words):
    go(page, user, "memories")
    region(page, title).get_by_role("link").filter(has_text=words).first.click()


def prompt_of(user):
    return str(user.build_context("new", message="Where do I live?").messages)


def test_an_allergy_and_a_home_come_first_and_every_fact_can_be_reached(page, user):
    say = user.short_term.add_message
    say("chat", "user", "I'm allergic to peanuts", at="2024-01-05")
    say("chat", "user", "I live in Porto", at="2024-01-06")
    say("chat", "user", "I moved to Lisbon", at="2024-06-01")
    user.save_many({"text": f"I love Band{n}"} for n in range(110))
    go(page, user, "memories")
    lines = region(page, "Facts").locator(".held")
    expect(region(page, "Profile").locator(".text")).to_contain_text(["peanuts", "Lisbon"])
    expect(lines.first).to_contain_text("user allergic to peanuts")
    expect(lines.nth(1)).to_have_text(
        re.compile("Lisbon“I moved to Lisbon”holdsfrom Jun 1, 2024.*replaced “user lives in Porto”")
    )

    for title, last in [("Facts", "ended"), ("Notes", "I love Band0")]:
        go(page, user, "memories")
        page.get_by_role("link", name=f"All {title.lower()}").click()
        lines = region(page, title).locator(".held")
        for size in (50, 100):
            expect(lines).to_have_count(size)
            press(page, "More")
        expect(lines.last).to_contain_text(last)
    lines.last.click()
    expect(page.locator(".quote")).to_have_text("I love Band0")
    page.go_back()
    expect(lines.last).to_be_focused()

    go(page, user, "memories")
    page.get_by_label("Search the memories").fill("PORTO live")
    expect(region(page, "Facts").locator(".held")).to_have_text([re.compile("Porto.*ended")])
    expect(region(page, "Conversations").locator(".text")).to_have_text(["user I live in Porto"])
    expect(region(page, "Notes")).to_contain_text("Nothing here has those words")


def test_a_conversation_reads_in_order_with_the_times_at_which_it_was_said(page, user):
    turns = [
        {
            "role": ("user", "assistant")[n % 2],
            "content": f"Turn {n}.",
            "at": f"2021-03-04T10:{n // 4:02}:00Z",
        }
        for n in range(130)
    ]
    user.short_term.add_messages("recent", [{"role": "user", "content": "Hi", "at": "2022-01-01"}])
    user.short_term.add_messages("older", turns)
    go(page, user, "memories")
    chats = region(page, "Conversations").get_by_role("link")
    expect(chats).to_have_text([re.compile("Hi.*2022"), re.compile("Turn 0.*Mar 4, 2021")])
    chats.last.click()
    expect(page.locator(".day")).to_have_text(["Mar 4, 2021"])
    expect(page.locator(".turn").nth(5)).to_have_text("assistant10:01:00Turn 5.")
    page.get_by_role("link", name="Later messages").click()
    expect(page.locator(".said")).to_have_text([f"Turn {n}." for n in range(100, 130)])

    go(page, user, "memories", q="Turn 121.")
    chats.click()
    expect(page.locator(".turn", has_text="Turn 121.")).to_be_focused()


def test_the_memories_follow_what_another_client_saves(page, user):
    go(page, user, "memories")
    expect(region(page, "Facts")).to_contain_text("No fact is known")
    user.short_term.add_message("chat", "user", "I live in Porto")
    for title in ("Profile", "Facts", "Conversations"):
        expect(region(page, title)).to_contain_text("Porto")


@pytest.mark.parametrize(
    ("title", "typed"),
    [("Facts", "Porto"), ("Profile", SAID.replace("Prto", "Porto"))],
)
def test_a_wrong_address_is_corrected_in_every_place_and_that_can_be_undone(
    page, user, title, typed
):
    user.short_term.add_message("chat", "user", SAID, at="2024-01-05")
    open_line(page, user, title, "Prto")
    press(page, "Edit")
    expect(region(page, "These words change")).to_contain_text(SAID)
    page.get_by_role("dialog").get_by_role("textbox").fill(typed)
    if title == "Facts":
        expect(region(page, "They become")).to_contain_text("I live in Porto. The view")
    confirm(page, "Save")
    expect(region(page, "Facts").locator(".held")).to_have_text([re.compile("in Porto.*2024")])
    assert texts(user) == ["I live in Porto. The view is grand."]
    assert "Porto" in prompt_of(user) and "Prto" not in prompt_of(user)

    press(page, "Undo")
    confirm(page, "Undo")
    assert (texts(user), facts(user)) == ([SAID], ["user lives in Prto"])


@pytest.mark.slow("cluster")
def test_an_edit_does_not_overwrite_a_change_that_was_not_seen(page, user):
    user.save("Seat 4", id="seat")
    open_line(page, user, "Notes", "Seat 4")
    expect(page.locator(".quote")).to_have_text("Seat 4")
    user.update("seat", text="Seat 4a")
    expect(page.locator(".quote")).to_have_text("Seat 4a")
    press(page, "Edit")
    expect(region(page, "These words change")).to_contain_text("Seat 4a")
    page.get_by_label("Text").fill("Seat 6")
    user.update("seat", text="Seat 5")
    press(page, "Save")
    expect(region(page, "These words change")).to_contain_text("Seat 5")
    assert texts(user) == ["Seat 5"]
    confirm(page, "Save")
    expect(page.locator(".quote")).to_have_text("Seat 6")


@pytest.mark.parametrize("title", ["Facts", "Profile", "Notes"])
def test_pin_puts_it_in_the_profile_and_unpin_leaves_things_as_they_were(page, user, title):
    if title == "Notes":
        user.save("I love jazz")
    else:
        user.short_term.add_message("chat", "user", "I love jazz")
    open_line(page, user, title, "jazz")
    press(page, "Pin")
    expect(region(page, "This will be in every prompt")).to_contain_text("I love jazz")
    confirm(page, "Pin")
    assert [(entry.kind, entry.text) for entry in user.profile()] == [("pin", "I love jazz")]
    press(page, "Unpin")
    confirm(page, "Unpin")
    assert ([entry.kind for entry in user.profile()], texts(user)) == (["taste"], ["I love jazz"])


def test_delete_says_what_goes_stays_and_returns(page, user):
    user.save("I live in Porto", at="2024-01-05")
    user.save("I live in Atlantis. I speak Greek.", at="2025-01-05")
    open_line(page, user, "Facts", "lives in Atlantis")
    press(page, "Delete")
    goes, dialog = region(page, "These go"), page.get_by_role("dialog")
    expect(goes.locator(".text")).to_have_text(["user lives in Atlantis"])
    expect(region(page, "These hold again")).to_contain_text("user lives in Porto")
    expect(dialog).to_contain_text(re.compile("These stay.*I speak Greek"))
    dialog.get_by_label("Also delete").check()
    expect(goes).to_contain_text("user speaks Greek")
    dialog.get_by_label("Also delete").uncheck()
    expect(goes).not_to_contain_text("Greek")
    confirm(page, "Delete")
    assert (facts(user), len(texts(user))) == (["user lives in Porto", "user speaks Greek"], 2)

    open_line(page, user, "Profile", "Greek")
    press(page, "Delete")
    expect(goes).to_contain_text("user speaks Greek")
    confirm(page, "Delete")
    assert (facts(user), texts(user)) == (["user lives in Porto"], ["I live in Porto"])


def test_erase_asks_first_and_takes_every_source_and_pinned_copy(page, user):
    for chat in ("first", "second"):
        user.short_term.add_message(chat, "user", "I live in Zanzibar")
    user.save("Likes tea")
    open_line(page, user, "Facts", "Zanzibar")
    press(page, "Pin")
    confirm(page, "Pin")
    press(page, "Unpin")
    confirm(page, "Unpin")
    expect(button(page, "Pin")).to_be_visible()
    press(page, "Erase")
    expect(page.get_by_role("dialog")).to_contain_text("This is final")
    expect(region(page, "These go")).to_contain_text("user lives in Zanzibar")
    expect(button(page, "Cancel")).to_be_focused()
    assert len(texts(user)) == 3
    confirm(page, "Erase")
    expect(region(page, "Notes")).to_contain_text("Likes tea")
    expect(button(page, "Undo")).to_have_count(0)
    assert "Zanzibar" not in str(list(user.export(history=True)))


@pytest.mark.slow("cluster")
def test_the_export_has_the_persons_memories_and_erase_all_needs_their_name(page, user):
    user.save("I live in Porto")
    go(page, user, "memories")
    press(page, "Export")
    with page.expect_download() as download:
        confirm(page, "Download")
    rows = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    assert download.value.suggested_filename == f"{user.name}.jsonl"
    assert [row["kind"] for row in rows] == [row["kind"] for row in user.export()]
    assert "I live in Porto" in str(rows)

    press(page, "Erase all")
    page.get_by_label("Type the space's name").fill("someone else")
    press(page.get_by_role("dialog"), "Erase")
    expect(page.locator("dialog input:invalid")).to_be_visible()
    assert texts(user)
    page.get_by_label("Type the space's name").fill(user.name)
    confirm(page, "Erase")
    assert not texts(user)


@pytest.mark.slow("cluster")
def test_a_memory_is_found_edited_and_erased_by_keyboard_on_a_phone(page, user):
    def tab_to(target):
        expect(target).to_be_enabled()
        for _ in range(30):
            if target.evaluate("element => element === document.activeElement"):
                expect(target).to_be_in_viewport()
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {target}")

    user.save_many([{"text": "Seat 4"}, {"text": "Likes tea"}])
    page.set_viewport_size({"width": 360, "height": 640})
    go(page, user, "memories", only="notes")
    expect(page.locator(".held")).to_have_count(2)
    page.keyboard.type("/seat")
    expect(page.locator(".held")).to_have_count(1)
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    tab_to(button(page, "Edit"))
    page.keyboard.press("Control+a")
    page.keyboard.type("Seat 5")
    tab_to(button(page, "Save"))
    expect(page.locator(".quote")).to_have_text("Seat 5")
    tab_to(button(page, "Erase"))
    tab_to(button(page.get_by_role("dialog"), "Erase"))
    expect(page.locator(".notice")).to_contain_text("Erased")
    assert texts(user) == ["Likes tea"]


@pytest.mark.slow("cluster")
def test_markup_in_any_field_stays_text_and_no_view_is_wider_than_a_phone(page, site):
    user, long = site[0].space(MARKUP), f"{MARKUP}{'W' * 120}"
    saved = user.save(long, id=MARKUP, source=long, metadata={long: long}, pinned=True)
    user.semantic.create_entity("<b>", "thing", {"name": long, long: long})
    user.semantic.state_fact(long, "likes", "<i>tea</i>")
    user.short_term.add_messages(long, [{"role": "user", "name": long, "content": long}])
    built = user.build_context(long, message=long, system=long)
    user.update(MARKUP, text=f"{long}!")
    user.fork(long)
    [fact] = user.semantic.facts()

    def shows_it_as_text(selector):
        expect(page.locator(selector).filter(has_text=MARKUP).first).to_be_attached()
        expect(page.locator(".loading, [aria-busy]")).to_have_count(0)
        expect(page.locator("body :is(script, img:not(.brand img))")).to_have_count(0)
        expect(page).to_have_title(re.compile("mnemolog"))
        too_wide = page.locator("html, .card:not(.picture), dialog, dialog .content").evaluate_all(
            "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.outerHTML)"
        )
        assert not too_wide

    page.set_viewport_size({"width": 360, "height": 640})
    page.goto("/")
    shows_it_as_text(".space-row")
    page.locator(".space-row").filter(has_text=MARKUP).first.click()
    shows_it_as_text("#top")
    page.locator(".entry").click()
    shows_it_as_text(".quote")
    for view, params, selector in [
        ("memories", {}, ".held"),
        ("memories", {"q": MARKUP}, ".held"),
        ("conversation", {"id": long}, ".said"),
        ("fact", {"id": fact.id}, ".quote"),
        ("forks", {}, ".held"),
        ("timeline", {"text": MARKUP}, ".row mark"),
        ("search", {"q": "script"}, ".hit a"),
        ("query", {"id": built.query_id}, ".blamed"),
        ("try", {"message": long, "system": long}, ".messages pre"),
        ("tiers", {}, ".item .text"),
        ("diff", {"start": 0}, ".change .text"),
        ("graph", {}, ".node title"),
        ("graph", {"around": long}, ".fact b"),
        ("event", {"at": saved.position}, ".quote"),
    ]:
        go(page, user, view, **params)
        shows_it_as_text(selector)
    press(page, "Revert its source")
    shows_it_as_text("dialog .change")
    go(page, user, "memory", id=MARKUP)
    for name in ("Edit", "Unpin", "Delete", "Erase"):
        press(page, name)
        shows_it_as_text("dialog .text")
        confirm(page, "Cancel")
