// What a space knows: its profile, then its facts, notes and conversations.

import { get, poll } from "../api.js";
import { fill, h, settled } from "../dom.js";
import { exportButton } from "../export.js";
import { number } from "../format.js";
import { conversationLine, entryLine, factLine, recordLine } from "../held.js";
import { link, remember } from "../links.js";
import { follow, inTurn } from "../live.js";
import { later, loader } from "../loading.js";
import { eraseButton } from "../mend.js";
import { hasGoneOn, linesFrom } from "../paging.js";
import { badge, card, heading, loading, note } from "../parts.js";
import { rememberScrolling } from "../place.js";
import { originOf } from "./forks.js";

// How many lines a list has beside the others, and in a page of its own.
const BRIEF = 10;
const PAGE = 50;
const LISTS = {
  profile: {
    title: "Profile", route: "profile", draw: entryLine, about: "What a prompt has, whatever is asked",
    none: "Nothing yet. Pins, standing instructions and what lasts of the user's own words appear here.",
  },
  facts: { title: "Facts", route: "facts", draw: factLine, none: "No fact is known." },
  notes: { title: "Notes", route: "records", draw: recordLine, none: "No note or decision is saved." },
  conversations: { title: "Conversations", route: "conversations", draw: conversationLine, none: "No conversation is stored." },
};
// A search finds the messages themselves.
const MESSAGES = { route: "records", of: "messages", draw: recordLine };

export async function memories({ space, q, only, start }, signal) {
  only = Object.hasOwn(LISTS, only) ? only : undefined;
  const box = h("input", {
    type: "search", value: q, maxlength: 1000, "aria-label": "Search the memories", placeholder: "Search for any words",
    oninput: settled(search, signal),
  });
  const choice = h("select", { "aria-label": "Show", onchange: () => (location.hash = link("memories", { space, q: box.value, only: choice.value })) },
    h("option", { value: "" }, "Everything"),
    Object.entries(LISTS).map(([value, { title }]) => h("option", { value, selected: value === only }, title)));
  const lists = (only ? [only] : Object.keys(LISTS)).map((name) => listOf(space, name, Boolean(only), signal));
  const first = h("button.more", { hidden: !start, onclick: search }, "Back to the first page");
  const refresh = () => lists.forEach((list) => list.refresh());

  function search() {
    remember({ q: box.value, start: null, row: null });
    first.hidden = true;
    lists.forEach((list) => list.show(box.value));
  }

  const light = await follow(space, signal, refresh);
  lists.forEach((list) => list.show(q ?? "", only && start));
  poll(() => lists.some((list) => list.isBehind()) && refresh(), signal);
  const [profile, facts, notes, conversations] = lists.map((list) => list.element);
  if (only) {
    profile.firstChild.after(first);
    rememberScrolling(profile, signal);
  }
  return [
    heading("Memories", [h("span", {}, "What it knows. Open anything to put it right. "), later((wanted) => originOf(space, wanted), signal, "")],
      light, h("a.button", { href: link("forks", { space }) }, "Forks"), exportButton(space),
      eraseButton(space, { kind: "space", id: space }, "Erase all")),
    h("div.toolbar", { role: "search" }, box, choice),
    only ? profile : h("div.halves.holdings", {}, h("div", {}, profile, notes), h("div", {}, facts, conversations)),
  ];
}

function listOf(space, name, isAlone, signal) {
  const { title, about, none } = LISTS[name];
  const aside = h("span", {}, about);
  const body = h("div", {}, loading());
  const load = loader(body, signal);
  let behind = false;
  let lines, loaded;

  function show(q, start) {
    const sought = q.split(/\s+/).filter(Boolean);
    const { route, of, draw } = name === "conversations" && sought.length ? MESSAGES : LISTS[name];
    const size = isAlone ? PAGE : BRIEF;
    const list = {
      size,
      async ask(start, wanted) {
        const paging = name !== "profile" && { start, limit: size };
        const page = await get(`inspector/${route}`, { space, q: q.trim(), of, ...paging }, wanted);
        ({ behind } = page);
        fill(aside, behind && [badge("catching up", "warn"), " "], about ?? (page.total ? number(page.total) : null));
        return page;
      },
      draw: (item) => draw(space, item, sought),
      nothing: () => note(sought.length ? "Nothing here has those words." : none),
      more: isAlone ? "More" : () =>
        h("a.more", { href: link("memories", { space, q, only: name }), "data-step": true }, `All ${sought.length ? "matching " : ""}${name}`),
    };
    lines = (wanted) => linesFrom(list, start, wanted);
    loaded = load(lines);
  }

  // By itself, so that a list whose store is down holds up no other.
  const refresh = inTurn(async () => {
    await loaded;
    if (hasGoneOn(body)) fill(aside, h("button.plain", { onclick: () => load(lines) }, "It may have changed: load again"));
    else if (lines) await load(lines, true);
  }, signal);
  return { element: card(title, aside, body), show, refresh, isBehind: () => behind };
}
