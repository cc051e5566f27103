"""The inspector with a weak key, a stopped server or a parked space."""

import pytest
from playwright.sync_api import expect

from mnemolog.apps.http.app import create_app
from mnemolog.projections.long_term import fold as long_term
from tests.support.browsing import button, confirm, go, press, region, texts, visiting
from tests.support.relay import free_port
from tests.support.serving import new_key, running

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("limits")]


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    press(page, "Open")


def test_a_shared_link_opens_with_a_key_whose_role_disables_what_it_may_not_do(browser, memory):
    user = memory.space("user")
    saved = user.save("Likes tea", id="tea", source="form")
    reader, writer = (new_key(memory.config, role, "user") for role in ("read", "write"))
    with running(create_app(memory.aio)) as url, visiting(browser, url) as page:
        go(page, user, "event", at=saved.position)
        sign_in(page, "mnk_wrong")
        expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
        sign_in(page, reader)
        expect(page.locator(".quote")).to_have_text("Likes tea")
        assert reader not in page.url
        for name in ("Roll back to here", "Revert its source", "Revert this memory", "Erase"):
            expect(button(page, name)).to_be_disabled()
        why = page.locator(".why")
        expect(why).to_contain_text("memory” need a key with the role write, and this one has read")
        go(page, user, "tiers", at=saved.position)
        expect(page.locator(".row")).to_contain_text("Likes tea")
        expect(button(page, "Roll back to here")).to_be_disabled()
        expect(button(page, "Fork from here")).to_be_disabled()
        go(page, user, "health")
        expect(page.get_by_role("main")).to_contain_text("needs a key for all spaces")

        go(page, user, "memory", id="tea")
        expect(page.locator(".actions button:disabled")).to_have_count(4)
        press(page, "Forget key")
        sign_in(page, writer)
        expect(page.locator(".actions button:disabled")).to_have_text(["Erase"])
        expect(why).to_have_text("“Erase” needs a key with the role admin, and this one has write.")


def test_a_view_says_that_the_server_is_away_and_loads_by_itself_once_it_is_back(browser, memory):
    user, port = memory.space("user"), free_port()
    user.save("Likes tea")
    with visiting(browser, f"http://127.0.0.1:{port}") as page:
        with running(create_app(memory.aio), port):
            go(page, user, "memories")
            expect(region(page, "Notes")).to_contain_text("Likes tea")
        expect(page.locator(".live")).to_contain_text("may be behind")
        user.save("Owns a kayak")
        with running(create_app(memory.aio), port):
            expect(region(page, "Notes")).to_contain_text("Owns a kayak")
        page.get_by_role("link", name="Tiers").click()
        expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
        with running(create_app(memory.aio), port):
            expect(region(page, "Long-term")).to_contain_text("Owns a kayak")
            expect(page.get_by_role("alert")).to_have_count(0)


def test_a_parked_space_leads_to_its_event_which_can_be_undone_or_tried_again(
    browser, backend, monkeypatch
):
    memory = backend.open()
    user, particulars = memory.space("user"), long_term._particulars
    monkeypatch.setattr(
        long_term, "_particulars", lambda e: {}["a bug"] if "odd" in e.words else particulars(e)
    )
    user.save("Likes tea")
    user.save("Something odd")
    memory.flush()
    with running(create_app(memory.aio)) as url, visiting(browser, url) as page:
        go(page, user, "tiers")
        expect(region(page, "Long-term")).to_contain_text("Likes tea")
        go(page, user, "memories")
        region(page, "Notes").get_by_role("link", name="Open event").click()
        press(page, "Erase")
        expect(page.get_by_role("dialog")).to_contain_text("cannot be read now")
        confirm(page, "Cancel")
        press(page, "Revert this memory")
        confirm(page, "Revert")
        page.get_by_role("link", name="Memories").click()
        expect(region(page, "Notes").locator(".text")).to_have_text(["Likes tea"])

        user.save("Something else odd")
        go(page, user, "health")
        expect(region(page, "Parked spaces")).to_contain_text("KeyError")
        history = region(page, "Workers").get_by_role("row", name="history")
        expect(history).to_have_count(int(backend.name == "cluster"))
        press(page, "Try them again")
        expect(page.locator(".notice")).to_contain_text("Still parked: 1 space")
        monkeypatch.undo()
        press(page, "Try them again")
        expect(page.locator(".notice")).to_contain_text("No space is parked now")
        expect(region(page, "Parked spaces")).to_have_count(0)
    assert texts(user) == ["Likes tea", "Something else odd"]
