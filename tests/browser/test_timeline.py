"""The timeline, an event's page, and the buttons that take writes back."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browsing import confirm, go, press, texts

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("timeline")]


def test_reverting_a_bad_version_brings_back_the_good_one(page, user):
    user.save("Allergic to peanuts", id="allergy")
    bad = user.save("Not allergic", id="allergy")
    user.save("Not allergic", id="allergy")  # A retry, which must go with it.
    go(page, user, "event", at=bad.position)
    press(page, "Revert this memory")
    confirm(page, "Revert")
    assert texts(user) == ["Allergic to peanuts"]


def test_undo_takes_back_the_revert_and_keeps_a_later_save(page, user):
    saved = user.save("Likes tea")
    go(page, user, "event", at=saved.position)
    press(page, "Revert this memory")
    confirm(page, "Revert")
    assert texts(user) == []
    user.save("Owns a kayak")
    press(page, "Undo")
    confirm(page, "Undo")
    assert texts(user) == ["Likes tea", "Owns a kayak"]

    rolled = user.rollback(to=saved.position)
    user.save("Plays chess")
    go(page, user, "event", at=rolled.position)
    press(page, "Undo this")
    confirm(page, "Undo")
    assert texts(user) == ["Likes tea", "Owns a kayak", "Plays chess"]
    expect(page.get_by_role("heading", level=1)).to_contain_text("no longer counts")


def test_a_rollback_is_previewed_again_if_another_client_has_saved(page, user):
    kept, dialog = user.save("Likes tea"), page.get_by_role("dialog")
    user.save("Owns a kayak")
    go(page, user, "event", at=kept.position)
    press(page, "Roll back to here")
    expect(dialog).to_contain_text("Owns a kayak")
    user.save("Plays chess")
    press(dialog, "Roll back")
    expect(dialog.get_by_role("alert")).to_contain_text("has changed since")
    expect(dialog).to_contain_text("Plays chess")
    assert len(texts(user)) == 3
    confirm(page, "Roll back")
    assert texts(user) == ["Likes tea"]


def test_the_event_of_a_deleted_or_replaced_memory_is_marked(page, site, user):
    marked = {
        "deleted": user.save("Likes tea", id="gone"),
        "replaced": user.save("Seat 4", id="seat"),
        "since changed": user.save("I live in Delft", at="2026-01-05"),
    }
    user.delete("gone")
    current = user.save("Seat 5", id="seat")
    user.save("I moved to Utrecht", at="2026-04-13")
    site[0].flush()
    title = page.get_by_role("heading", level=1)
    for mark, saved in marked.items():
        go(page, user, "event", at=saved.position)
        expect(title).to_have_text(f"Note #{saved.position} {mark}")
    go(page, user, "event", at=current.position)
    expect(title).to_have_text(f"Note #{current.position}")
    go(page, user, "timeline")
    expect(page.locator(".row.void .text")).to_have_text(["Seat 4", "Likes tea"])


def test_back_and_a_shared_link_return_to_the_same_place(page, user):
    user.save_many({"text": f"Parcel {n}."} for n in range(170))
    go(page, user, "timeline")
    for rows in (100, 150):
        press(page, "Older")
        expect(page.locator(".row")).to_have_count(rows)
    row = page.get_by_role("link").filter(has_text="Parcel 40.")
    row.click()
    expect(page.locator(".quote")).to_have_text("Parcel 40.")
    page.go_back()
    expect(row).to_be_focused()
    expect(row).to_be_in_viewport()

    further = page.get_by_role("link").filter(has_text="Parcel 55.")
    near = page.locator(".row", has_text=re.compile(r"Parcel 5[3-7]\."))
    further.evaluate("row => row.scrollIntoView({block: 'center'})")
    names = "|".join(each.get_attribute("data-row") for each in near.all())
    expect(page).to_have_url(re.compile(rf"row=({names})\b"))
    shared = page.url
    user.save_many({"text": f"Letter {n}."} for n in range(60))
    page.goto("about:blank")
    page.goto(shared)
    expect(further).to_be_in_viewport()
    press(page, "Back to the newest")
    expect(page.locator(".row").first).to_contain_text("Letter 59.")


def test_a_filter_matches_only_what_a_row_shows(page, user):
    user.save("Likes tea")
    user.save(f"{'A long preamble. ' * 60}She has a good memory for faces.")
    user.short_term.add_message("chat", "user", "Hello")
    go(page, user, "timeline", text="memory")
    expect(page.locator(".row mark")).to_have_text(["memory"])
    expect(page.locator(".row")).to_have_count(1)
    expect(page.locator(".row mark")).to_be_in_viewport(ratio=1)
    page.get_by_label("Filter by text").fill("added")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_label("Filter by text").fill("messa")
    expect(page.locator(".row .text")).to_have_text(["user Hello"])


def test_the_timeline_is_fed_by_a_watch_and_works_by_keyboard(page, user):
    rows = page.locator(".row .text")
    # With no long timer, there is no poll, and only the stream can bring a save.
    page.add_init_script(
        "const later = setTimeout;"
        "if (!sessionStorage.polls) setTimeout = (work, ms) => ms < 2000 && later(work, ms);"
    )
    go(page, user, "timeline")
    expect(page.get_by_text("This space is empty")).to_be_visible()
    user.save_many([{"text": "Likes tea"}, {"text": "Owns a kayak"}])
    expect(rows).to_have_text(["Owns a kayak", "Likes tea"])
    page.evaluate("sessionStorage.polls = 1")
    page.reload()
    expect(rows).to_have_count(2)
    user.search("chess")
    expect(rows.first).to_have_text("chess")

    page.keyboard.type("/tea")
    expect(rows).to_have_text(["Likes tea"])
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".quote")).to_have_text("Likes tea")
    page.keyboard.press("7")
    expect(page.get_by_role("row", name="long_term").first).to_contain_text("up to date")

    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
    press(page, "Switch theme")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 16, 21)")
