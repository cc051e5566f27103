// A space's saves and queries, the newest first, kept up to date.

import { get, poll } from "../api.js";
import { fill, h, settled } from "../dom.js";
import { count, day } from "../format.js";
import { link, remember } from "../links.js";
import { follow } from "../live.js";
import { loader } from "../loading.js";
import { hasGoneOn, linesFrom } from "../paging.js";
import { empty, heading, loading } from "../parts.js";
import { rememberScrolling } from "../place.js";
import { whyNot } from "../rights.js";
import { eventRow } from "../rows.js";
import { revertButton } from "../undo.js";

const SHOWS = {
  "": "Saves and queries",
  save: "Saves",
  query: "Queries",
  undo: "Rollbacks, reverts, erasures",
  derived: "Derived by enrichers",
};
const FILTERS = { text: "Filter by text", source: "Source", conversation: "Conversation", item: "Memory id" };
const PAGE = 50;

export async function timeline(params, signal) {
  const { space } = params;
  let pulse;

  const size = h("span");
  const newer = h("button.primary", { hidden: true, onclick: () => show() }, "Show new events");
  const newest = h("button.more", { hidden: true, onclick: () => show() }, "Back to the newest");
  const actions = h("div.toolbar");
  const list = h("div.rows", {}, loading());
  const load = loader(list, signal);
  const oninput = settled(() => show(), signal);
  const inputs = [
    ...Object.entries(FILTERS).map(([name, label]) => h("input", {
      name, type: name === "text" ? "search" : "text", value: params[name], oninput, maxlength: 1000,
      placeholder: label, "aria-label": label,
    })),
    h("select", { name: "show", "aria-label": "Show", onchange: () => show() },
      Object.entries(SHOWS).map(([value, label]) => h("option", { value, selected: value === params.show }, label))),
  ];

  /** `place` has the `start` of a page and a `row` in it. By default it is the newest. */
  function show(place = { start: null, row: null }, quiet = false) {
    const filters = Object.fromEntries(inputs.map((input) => [input.name, input.value]));
    const { source, conversation, text } = filters;
    remember({ ...filters, ...place });
    newer.hidden = true;
    newest.hidden = !place.start;
    const buttons = [
      source && revertButton(space, "Revert this source", { source }),
      conversation && revertButton(space, "Revert this conversation", { conversation }),
    ];
    if (!quiet) fill(actions, buttons, whyNot(buttons));
    let lastDay;
    const pages = {
      size: PAGE,
      more: "Older",
      ask: (before, wanted) => get("inspector/timeline", { space, ...filters, before }, wanted),
      draw(row) {
        const earlier = lastDay;
        lastDay = day(row.recorded_at);
        return [lastDay !== earlier && h("h2.day", {}, lastDay), eventRow(space, row, [text])];
      },
      nothing: () => nothing(space, Object.values(filters).some(Boolean)),
    };
    return load((wanted) => linesFrom(pages, place.start, wanted), quiet);
  }

  // While someone is reading further down, new events wait to be asked for.
  const isHeld = () => !newest.hidden || scrollY > 0 || list.contains(document.activeElement) || hasGoneOn(list);

  async function look() {
    const now = await get("inspector/pulse", { space }, signal).catch(() => null);
    if (!now || signal.aborted) return false;
    const hasMoved = JSON.stringify(now) !== JSON.stringify(pulse);
    pulse = now;
    fill(size, `${now.more ? "Over " : ""}${count(now.events, "event")} in the log`);
    return hasMoved;
  }
  async function catchUp() {
    if (!(await look())) return;
    if (isHeld()) newer.hidden = false;
    else await show(undefined, true);
  }

  const light = await follow(space, signal, catchUp);
  await look();
  show({ start: params.start, row: params.row });
  // Queries are a stream of their own, which a watch does not give.
  poll(catchUp, signal, 3000);
  rememberScrolling(list, signal);
  return [heading("Timeline", size, newer, light), h("div.toolbar", {}, inputs), actions, h("div.card", {}, newest, list)];
}

function nothing(space, filtered) {
  return filtered
    ? empty("search", "Nothing matches", ["A source, conversation or id must match in full. ",
      h("a", { href: link("timeline", { space }) }, "Clear the filters")])
    : empty("timeline", "This space is empty", "Saves and queries appear here as they happen.",
      `memory.space(${JSON.stringify(space)}).save("Moved to Lisbon")`);
}
