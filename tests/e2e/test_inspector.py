"""The inspector in headless Chromium, against a real server."""

import re
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from mnemolog.apps.http.app import create_app
from mnemolog.apps.inspector.puzzle import QUESTION
from mnemolog.projections.long_term import fold as long_term
from tests.support.serving import command, new_key, running

pytestmark = pytest.mark.browser

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>&amp;#?'


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on the PATH."
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@contextmanager
def visiting(browser, url):
    """A page that must raise no error, break no policy and ask no other host."""
    faults, asked = [], []
    with browser.new_context(base_url=url, color_scheme="light") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: asked.append(request.url))
        yield page
    assert not faults
    assert all(address.startswith(f"{url}/") for address in asked)


@pytest.fixture
def memory(embedded):
    return embedded.open()


@pytest.fixture
def page(browser, memory):
    with running(create_app(memory.aio)) as url, visiting(browser, url) as page:
        yield page


def go(page, view, **params):
    page.goto(f"/#/{view}?{urlencode({'space': 'user'} | params)}")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_a_wrong_answer_leads_to_its_memory_and_a_revert_changes_the_search(browser):
    with command("demo", "--serve") as (_, url), visiting(browser, url) as page:
        best, dialog = page.locator(".hit").first, page.get_by_role("dialog")
        page.goto("/")
        page.get_by_role("link", name="ines").click()
        page.get_by_role("link").filter(has_text="Search").filter(has_text=QUESTION).click()
        expect(best).to_contain_text("keywords")
        best.get_by_role("link", name="Ines has no food allergies.").click()
        expect(region(page, "Event")).to_contain_text("signup-form")

        press(page, "Revert this memory")
        expect(dialog).to_contain_text("Ines has no food allergies.")
        press(dialog, "Cancel")
        press(page, "Revert this memory")
        press(dialog, "Revert")
        expect(page.get_by_role("heading", level=1)).to_contain_text("no longer counts")

        page.get_by_role("link", name="Search", exact=True).click()
        page.get_by_label("Question").fill("Am I allergic? Any food allergies?")
        page.keyboard.press("Enter")
        expect(best).to_contain_text("allergic to peanuts")
        expect(page.get_by_role("main")).not_to_contain_text("no food allergies")

        press(page, "Undo")
        press(dialog, "Roll back")
        expect(best).to_contain_text("Ines has no food allergies.")


def test_markup_in_a_memory_an_entity_or_a_space_name_is_shown_as_text(page, memory):
    space = memory.space(MARKUP)
    saved = space.save(MARKUP, id=MARKUP, source=MARKUP)
    space.semantic.create_entity("<b>", MARKUP, {MARKUP: MARKUP})
    space.semantic.state_fact(MARKUP, "likes", "<i>tea</i>")
    space.short_term.add_message(MARKUP, "user", MARKUP)
    built = space.build_context(MARKUP, message=MARKUP, system=MARKUP)

    def shows_it_as_text(selector):
        expect(page.locator(selector).filter(has_text=MARKUP).first).to_be_attached()
        expect(page.locator("body :is(script, img:not(.brand img))")).to_have_count(0)
        expect(page).to_have_title(re.compile("mnemolog"))

    page.goto("/")
    shows_it_as_text(".space-row")
    page.locator(".space-row").click()
    shows_it_as_text("#top")
    shows_it_as_text(".row .text")
    for view, params, selector in [
        ("search", {"q": "script"}, ".hit a"),
        ("query", {"id": built.query_id}, ".messages pre"),
        ("tiers", {}, ".item .text"),
        ("diff", {"start": 0}, ".change .text"),
        ("graph", {}, ".node title"),
        ("graph", {"around": MARKUP}, ".fact b"),
        ("event", {"at": saved.position}, ".quote"),
    ]:
        go(page, view, space=MARKUP, **params)
        shows_it_as_text(selector)
    press(page, "Revert its source")
    shows_it_as_text("dialog .change")


def test_the_slider_shows_all_four_tiers_as_they_were_and_rolls_back(page, memory):
    user = memory.space("user")
    user.short_term.add_message("chat", "user", "I live in Porto")
    user.working.create_task("find_flat", id="task")
    user.working.update_task_status("task", "done")
    user.short_term.add_message("chat", "user", "I live in Lisbon")
    memory.flush()

    def shows(city, status):
        for tier in ("Short-term", "Long-term", "Semantic"):
            expect(region(page, tier).locator(".item").first).to_contain_text(city)
        expect(region(page, "Working")).to_contain_text(status)

    go(page, "tiers")
    shows("Lisbon", "done")
    for key in ("Home", "ArrowRight", "ArrowRight"):
        page.get_by_role("slider").press(key)
    shows("Porto", "pending")
    page.reload()
    shows("Porto", "pending")

    page.get_by_role("link", name="Compare with now").click()
    expect(region(page, "Changes")).to_contain_text("find_flat: done")
    page.go_back()
    press(page, "Roll back to here")
    press(page.get_by_role("dialog"), "Roll back")
    expect(page.locator(".notice")).to_contain_text("Rolled back")
    assert [record.text for record in user.list()] == ["I live in Porto"]


def test_a_past_context_shows_its_exact_prompt_and_what_was_dropped(page, memory):
    user = memory.space("user")
    for n in range(20):
        user.short_term.add_message("chat", ("user", "assistant")[n % 2], f"Turn {n}. " * 10)
    built = user.build_context("chat", message="And now?", system="Be brief.", budget=300)
    assert built.dropped
    texts = {record.id: record.text for record in user.list()}
    user.revert(conversation="chat")
    go(page, "query", id=built.query_id)
    expect(page.locator(".messages pre")).to_have_text([m["content"] for m in built.messages])
    expect(region(page, "Tokens").get_by_role("listitem")).to_have_text(
        [f"{name.replace('_', ' ')} {size}" for name, size in built.sections.items() if size]
    )
    fitting, last = region(page, "Condensed or dropped"), built.dropped[-1]
    expect(fitting).to_contain_text(last.reason)
    expect(fitting.get_by_role("link", name=texts[last.ref].strip())).to_be_visible()


def test_a_recalled_fact_leads_to_the_memory_that_stated_it(page, memory):
    user = memory.space("user")
    user.save("These days I live in Porto", id="home")
    built = user.build_context("chat", message="Suggest a walk")
    user.revert(ids=["home"])
    go(page, "query", id=built.query_id)
    page.get_by_role("link", name="Fact: user lives in Porto").click()
    expect(page.locator(".quote")).to_have_text("These days I live in Porto")


def test_the_graph_gives_each_facts_validity_and_source(page, memory):
    user = memory.space("user")
    user.save("I live in Porto", at="2024-03-15T12:00:00Z")
    user.save("I live in Lisbon", at="2025-06-15T12:00:00Z")
    go(page, "graph")
    expect(page.locator(".fact")).to_have_count(2)
    page.locator(".node", has_text="Porto").press("Enter")
    expect(page.locator(".fact")).to_contain_text([re.compile("ended.*2024 to .*2025")])
    page.locator(".fact").get_by_role("link").click()
    expect(page.locator(".quote")).to_have_text("I live in Porto")


def test_the_timeline_follows_the_log_and_works_by_keyboard(page, memory):
    user, texts = memory.space("user"), page.locator(".row .text")
    go(page, "timeline")
    expect(page.get_by_text("This space is empty")).to_be_visible()
    user.save("Likes tea")
    user.save("Owns a kayak")
    expect(texts).to_have_text(["Owns a kayak", "Likes tea"])

    page.keyboard.type("/tea")
    expect(texts).to_have_text(["Likes tea"])
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".quote")).to_have_text("Likes tea")
    page.keyboard.press("5")
    expect(page.get_by_role("row", name="long_term")).to_contain_text("up to date")

    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
    press(page, "Switch theme")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 16, 21)")


def test_a_shared_link_opens_once_a_key_is_given_and_the_key_limits_it(page, memory):
    saved = memory.space("user").save("Likes tea")
    key = new_key(memory.config, "read", "user")
    go(page, "event", at=saved.position)
    page.get_by_label("API key").fill("mnk_wrong")
    press(page, "Open")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    page.get_by_label("API key").fill(key)
    press(page, "Open")
    expect(page.locator(".quote")).to_have_text("Likes tea")
    assert key not in page.url

    press(page, "Revert this memory")
    expect(page.get_by_role("alert")).to_contain_text("needs a key with the role write")
    expect(page.get_by_role("dialog").get_by_role("button", name="Revert")).to_be_disabled()
    go(page, "health")
    expect(page.get_by_role("main")).to_contain_text("needs a key for all spaces")


def test_health_shows_a_parked_space_and_tries_it_again(browser, backend, monkeypatch):
    memory = backend.open()
    monkeypatch.setattr(long_term, "_particulars", lambda event: {}["a bug"])
    memory.space("user").save("Likes tea")
    memory.flush()
    with running(create_app(memory.aio)) as url, visiting(browser, url) as page:
        go(page, "health")
        expect(region(page, "Parked spaces")).to_contain_text("KeyError")
        history = region(page, "Workers").get_by_role("row", name="history")
        expect(history).to_have_count(int(backend.name == "cluster"))
        press(page, "Try them again")
        expect(page.locator(".notice")).to_contain_text("Still parked: 1 space")
        monkeypatch.undo()
        press(page, "Try them again")
        expect(page.locator(".notice")).to_contain_text("No space is parked now")
        expect(region(page, "Parked spaces")).to_have_count(0)
    assert [record.text for record in memory.space("user").list()] == ["Likes tea"]
