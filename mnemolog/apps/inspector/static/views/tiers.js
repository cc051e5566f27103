// All four tiers as they were at any point.

import { get } from "../api.js";
import { fill, h, settled } from "../dom.js";
import { TIERS, count } from "../format.js";
import { icon } from "../icons.js";
import { link, remember } from "../links.js";
import { follow } from "../live.js";
import { loader } from "../loading.js";
import { card, heading, loading, note } from "../parts.js";
import { lacks } from "../rights.js";
import { eventRow } from "../rows.js";
import { rollbackButton } from "../undo.js";
import { forkButton } from "./forks.js";
import { positionIn, slider } from "./slider.js";

const WHEN_EMPTY = {
  short_term: "No conversation is open. One expires when it has been idle for a while.",
  working: "No task is under way.",
  long_term: "No note, message or decision is saved.",
  semantic: "No fact or entity is known.",
};

export async function tiers({ space, at }, signal) {
  let position = positionIn(at);
  let shown = {};
  // A large space is read whole only when someone asks for its counts.
  let whole = false;

  const last = h("div.rows");
  const loadLast = loader(last, signal);
  // Each tier loads by itself, so the graph, which takes the longest, holds up no other.
  const columns = Object.keys(TIERS).map((name, index) => {
    const element = h("div", { class: `series-${index}` }, card(TIERS[name], null, loading()));
    return { name, element, load: loader(element, signal) };
  });
  const soon = settled(() => show(), signal, 80);
  const time = slider("Time", [], position, (to) => {
    position = to;
    soon();
  });
  const step = (to) => {
    time.set((position = to));
    show();
  };
  const compare = h("a.button", {}, "Compare with now");
  const point = () => shown.event?.position ?? 0;
  const back = rollbackButton(space, point, "button.danger");
  const fork = forkButton(space, "Fork from here", () => (position === null ? null : point()));
  const countAll = h("button", { hidden: true, title: "This reads the whole space" }, "Count all");
  countAll.addEventListener("click", () => {
    countAll.hidden = whole = true;
    show();
  });
  const loadStops = async () => time.setStops(await get("inspector/stops", { space }, signal));

  function show(quiet = false) {
    remember({ at: position });
    compare.href = link("diff", { space, start: position });
    fill(compare, position === null ? "Compare two points" : "Compare with now");
    back.disabled ||= !quiet;
    const at = position;
    const moment = loadLast(async (wanted) => {
      shown = await get("inspector/moment", { space, at }, wanted);
      back.disabled = at === null || Boolean(lacks("write"));
      return shown.event ? eventRow(space, shown.event) : note(shown.next ? "Before the first event." : "This space has no event yet.");
    }, quiet);
    return Promise.all([moment, ...columns.map(({ name, load }) => load(async (wanted) => {
      const held = await get("inspector/tier", { space, name, at, whole }, wanted);
      if (held?.more && !whole) countAll.hidden = false;
      return tier(space, name, held, at);
    }, quiet))]);
  }
  const light = await follow(space, signal, () => Promise.all([loadStops().catch(() => {}), show(true)]));
  await loadStops();
  show();
  return [
    heading("Tiers", "What each tier held, at any point of the log.", light, countAll, compare, fork, back),
    h("div.card", {},
      h("div.toolbar.padded", {}, time.element,
        h("button.square", { "aria-label": "Previous write", onclick: () => step(shown.previous ?? 0) }, icon("previous")),
        h("button.square", { "aria-label": "Next write", onclick: () => step(shown.next ?? null) }, icon("next"))),
      last),
    h("div.tiers", {}, columns.map((column) => column.element)),
  ];
}

function tier(space, name, held, at) {
  if (!held) return card(TIERS[name], null, note("This tier is turned off."));
  const counts = Object.entries(held.counts).filter(([, size]) => size > 0);
  const target = ({ item, conversation }) =>
    item ? link("event", { space, item, at }) : conversation ? link("timeline", { space, conversation }) : link("graph", { space });
  return card(TIERS[name], (held.more && counts.length ? "At least " : "") + counts.map(([noun, size]) => count(size, noun)).join(" · "),
    held.items.length
      ? h("div.items", {}, held.items.map((item) =>
        h("a.item", { href: target(item), "data-step": true, "data-row": `${name}-${item.item ?? item.conversation}` },
          h("span.muted.clip", {}, item.label), h("span.text", { dir: "auto" }, item.text))))
      : note(held.more ? "Nothing among the latest writes." : counts.length ? "Only what decisions and mentions imply. The graph shows it." : WHEN_EMPTY[name]));
}
