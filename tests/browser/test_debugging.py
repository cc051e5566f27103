"""The way from a wrong answer to its source: queries, blame, a trial, the past and the graph."""

import re

import pytest
from playwright.sync_api import expect

from mnemolog.apps.inspector.puzzle import QUESTION
from tests.support.browsing import confirm, go, press, region, texts, visiting
from tests.support.serving import command

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("debugging")]

WORDS = [a + b for a in ("red", "blue", "grey", "old") for b in ("", "ish", "wood", "stone")]


def test_a_wrong_answer_leads_to_its_memory_and_a_revert_changes_the_search(browser):
    with command("demo", "--serve") as (_, url), visiting(browser, url) as page:
        best, dialog = page.locator(".hit").first, page.get_by_role("dialog")
        page.goto("/")
        page.get_by_role("link", name="ines").click()
        expect(region(page, "Profile")).to_contain_text("allergic to peanuts")
        expect(region(page, "Facts").get_by_role("link").first).to_contain_text("peanuts")
        page.get_by_role("link", name="Timeline").click()
        page.get_by_role("link").filter(has_text="Search").filter(has_text=QUESTION).click()
        expect(best).to_contain_text("keywords")
        best.get_by_role("link", name="Ines has no food allergies.").click()
        expect(region(page, "Event")).to_contain_text("signup-form")

        press(page, "Revert this memory")
        expect(dialog).to_contain_text("Ines has no food allergies.")
        confirm(page, "Cancel")
        press(page, "Revert this memory")
        confirm(page, "Revert")
        expect(page.get_by_role("heading", level=1)).to_contain_text("no longer counts")

        page.get_by_role("link", name="Search", exact=True).click()
        page.get_by_label("Question").fill("Am I allergic? Any food allergies?")
        page.keyboard.press("Enter")
        expect(best).to_contain_text("allergic to peanuts")
        expect(page.get_by_role("main")).not_to_contain_text("no food allergies")

        press(page, "Undo")
        confirm(page, "Undo")
        expect(best).to_contain_text("Ines has no food allergies.")


@pytest.mark.slow("cluster")
def test_a_past_context_shows_its_exact_prompt_and_what_was_dropped(page, user):
    turns = [
        {"role": ("user", "assistant")[n % 2], "content": f"Turn {n}. " * 10} for n in range(20)
    ]
    user.short_term.add_messages("chat", turns)
    built = user.build_context("chat", message="And now?", system="Be brief.", budget=300)
    assert built.dropped
    said = {record.id: record.text for record in user.list()}
    user.revert(conversation="chat")
    go(page, user, "query", id=built.query_id)
    expect(page.locator(".messages pre")).to_have_text([m["content"] for m in built.messages])
    expect(region(page, "Tokens").get_by_role("listitem")).to_have_text(
        [f"{name.replace('_', ' ')} {size}" for name, size in built.sections.items() if size]
    )
    fitting, last = region(page, "Condensed or dropped"), built.dropped[-1]
    expect(fitting).to_contain_text(last.reason)
    expect(page.get_by_role("link", name=said[last.ref].strip()).first).to_be_attached()


@pytest.mark.slow("cluster")
def test_a_recalled_fact_leads_to_the_memory_that_stated_it(page, user):
    user.semantic.state_fact("user", "lives_in", "Porto", id="home")
    built = user.build_context("chat", message="Suggest a walk in Porto")
    user.revert(ids=["home"])
    go(page, user, "query", id=built.query_id)
    page.get_by_role("link", name="Fact: user lives in Porto").click()
    expect(page.locator(".quote")).to_have_text("user lives in Porto")


def test_blame_names_the_write_that_changed_an_answer_and_undoes_only_that(page, user):
    user.save("Allergic to peanuts", id="allergy")
    hits = user.search("allergic")
    user.save("Not allergic to anything", id="allergy", source="web-page")
    user.save("Prefers window seats")
    go(page, user, "query", id=hits.query_id)
    blame = region(page, "Blame")
    expect(blame.get_by_role("listitem")).to_have_text([re.compile("Not allergic.*web-page")])
    press(blame, "Undo this write")
    confirm(page, "Undo")
    expect(blame).to_contain_text("No write has changed it")
    assert texts(user) == ["Allergic to peanuts", "Prefers window seats"]


def test_a_tried_message_shows_its_prompt_and_near_misses_and_leaves_no_mark(page, site, user):
    user.save_many({"text": f"The {word} kayak is kept in the {word} shed"} for word in WORDS)
    user.short_term.add_message("chat", "user", "Good morning")
    built = user.build_context("chat", message="Where is the kayak?", budget=200)
    misses = site[0].explain(built.query_id).near_misses
    assert misses
    site[0].flush()
    position = user.position()

    go(page, user, "try", conversation="chat")
    page.get_by_label("Budget").fill("200")
    page.get_by_label("Message").fill("Where is the kayak?")
    page.keyboard.press("Control+Enter")
    for _ in range(2):
        expect(page.locator(".messages pre")).to_have_text([m["content"] for m in built.messages])
        near = region(page, "Near misses")
        expect(near.get_by_role("link")).to_have_text([miss.text for miss in misses])
        expect(near).to_contain_text(misses[0].reason)
        page.reload()
    assert (user.position(), len(site[0].queries(user.name))) == (position, 1)


def test_the_slider_shows_all_four_tiers_as_they_were_and_rolls_back(page, site, user):
    user.short_term.add_message("chat", "user", "I live in Porto")
    user.working.create_task("find_flat", id="task")
    user.working.update_task_status("task", "done")
    user.short_term.add_message("chat", "user", "I live in Lisbon")
    site[0].flush()

    def shows(city, status):
        for tier in ("Short-term", "Long-term", "Semantic"):
            expect(region(page, tier).locator(".item").first).to_contain_text(city)
        expect(region(page, "Working")).to_contain_text(status)

    go(page, user, "tiers")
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
    confirm(page, "Roll back")
    assert texts(user) == ["I live in Porto"]


def test_the_tiers_follow_what_another_client_saves(page, user):
    go(page, user, "tiers")
    expect(region(page, "Long-term")).to_contain_text("No note")
    user.save("I live in Porto")
    expect(region(page, "Long-term")).to_contain_text("I live in Porto")
    expect(region(page, "Semantic")).to_contain_text("user lives in Porto")
    expect(page.get_by_role("slider")).to_have_attribute("max", "2")


def test_a_fork_is_made_from_a_point_and_each_side_names_the_other(page, site, user):
    first = user.save("Likes tea")
    user.save("Likes coffee")
    name = f"{user.name}-trial"
    go(page, user, "tiers", at=first.position)
    expect(page.locator(".row")).to_contain_text("Likes tea")
    press(page, "Fork from here")
    page.get_by_label("Name of the new space").fill(user.name)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("is in use")
    page.get_by_label("Name of the new space").fill(name)
    confirm(page, "Fork")
    expect(region(page, "Notes").locator(".text")).to_have_text(["Likes tea"])

    page.get_by_role("main").get_by_role("link", name=user.name, exact=True).click()
    expect(region(page, "Notes")).to_contain_text("Likes coffee")
    page.get_by_role("link", name="Forks").click()
    expect(region(page, "Forks").get_by_role("link")).to_contain_text([name])
    site[0].space(name).erase_all()
    page.reload()
    expect(region(page, "Forks")).to_contain_text("It has no fork")


def test_the_graph_names_entities_and_marks_or_hides_facts_that_do_not_hold(page, user):
    user.semantic.create_entity("Company", "c-42", {"name": "Tidewater Labs"})
    user.semantic.state_fact("user", "works_at", "c-42")
    user.save("I live in Porto", at="2024-03-15T12:00:00Z")
    user.save("I live in Lisbon", at="2025-06-15T12:00:00Z")
    user.semantic.state_fact("user", "lives_in", "Faro", at="2999-01-01T00:00:00Z")
    go(page, user, "graph")
    marks = ["Lisbonholds", "Tidewater Labsholds", "Faronot yet", "Portoended.*2024 to .*2025"]
    expect(page.locator(".fact")).to_have_text([re.compile(each) for each in marks])
    expect(page.locator(".edge.past")).to_have_text(["lives in (not yet)", "lives in (ended)"])
    expect(page.locator(".node", has_text="c-42")).to_have_count(0)

    page.locator(".node", has_text="Porto").press("Enter")
    page.locator(".fact").get_by_role("link").click()
    expect(page.locator(".quote")).to_have_text("user lives in Porto")
    page.go_back()
    page.get_by_label("Facts that do not hold now").uncheck()
    expect(page.locator(".node")).to_contain_text(["user", "Lisbon", "Tidewater Labs"])
    expect(page.locator(".node")).to_have_count(3)


def test_a_large_graph_starts_at_the_person_and_leads_on_to_every_entity(page, user):
    user.save_many({"text": f"I love Band{n}"} for n in range(85))
    user.save("I live in Zagreb", at="2020-01-01T00:00:00Z")
    user.semantic.create_entity("Animal", "Aardvark")
    go(page, user, "graph")
    nodes = page.locator(".node title")
    expect(nodes).to_have_count(80)
    first = nodes.all_text_contents()
    assert first[:2] == ["user (Person)", "Zagreb (Place)"]
    page.get_by_role("link", name="More entities").click()
    expect(nodes).to_have_count(9)
    rest = nodes.all_text_contents()
    assert (rest[0], rest[-1], len({*first, *rest})) == ("user (Person)", "Aardvark (Animal)", 88)
