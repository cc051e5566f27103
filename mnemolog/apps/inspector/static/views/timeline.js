// A space's saves and queries, the newest first, kept up to date.

import { get, poll } from "../api.js";
import { fill, h, settled } from "../dom.js";
import { count, day } from "../format.js";
import { link, remember } from "../links.js";
import { empty, failure, heading, loader } from "../parts.js";
import { eventRow } from "../rows.js";
import { revertButton } from "../undo.js";

const SHOWS = {
  "": "Saves and queries",
  save: "Saves",
  query: "Queries",
  undo: "Rollbacks, reverts, erasures",
  derived: "Derived by enrichers",
};
const FILTERS = { text: "Filter by text or type", source: "Source", conversation: "Conversation", item: "Memory id" };

export async function timeline(params, signal) {
  const { space } = params;
  let pulse;
  // Once older pages are open, or a row has the focus, new events wait to be asked for.
  let paged = false;

  const size = h("span", {}, "Reading the log…");
  const live = h("span.live", {}, "Live");
  const newer = h("button.primary", { hidden: true, onclick: reload }, "Show new events");
  const actions = h("span.actions");
  const list = h("div.card.rows");
  const load = loader(list, signal);
  const oninput = settled(reload, signal);
  const inputs = [
    ...Object.entries(FILTERS).map(([name, label]) => h("input", {
      name, type: name === "text" ? "search" : "text", value: params[name], oninput,
      placeholder: label, "aria-label": label,
    })),
    h("select", { name: "show", "aria-label": "Show", onchange: reload },
      Object.entries(SHOWS).map(([value, label]) => h("option", { value, selected: value === params.show }, label))),
  ];

  function reload() {
    const filters = Object.fromEntries(inputs.map((input) => [input.name, input.value]));
    const { source, conversation } = filters;
    remember(filters);
    paged = false;
    newer.hidden = true;
    fill(actions,
      source && revertButton(space, "Revert this source", { source }),
      conversation && revertButton(space, "Revert this conversation", { conversation }));
    return load((wanted) => rows(filters, wanted));
  }

  async function rows(filters, wanted, before, lastDay) {
    const page = await get("inspector/timeline", { space, ...filters, before }, wanted);
    if (!page.items.length && !before) return nothing(space, Object.values(filters).some(Boolean));
    const lines = page.items.flatMap((row) => {
      const earlier = lastDay;
      lastDay = day(row.recorded_at);
      return [lastDay !== earlier && h("h2.day", {}, lastDay), eventRow(space, row)];
    });
    const older = h("button.more", { "data-step": true, onclick: loadOlder }, "Older");
    async function loadOlder() {
      paged = older.disabled = true;
      const more = await rows(filters, wanted, page.next, lastDay).catch((error) => [failure(error)]);
      older.replaceWith(...more);
      more.find((line) => line.matches("a"))?.focus({ preventScroll: true });
    }
    return [...lines, page.next && older].filter(Boolean);
  }

  async function follow() {
    const now = await get("inspector/pulse", { space }, signal).catch(() => null);
    fill(live, now ? "Live" : "Not connected").classList.toggle("lost", !now);
    if (!now || signal.aborted || JSON.stringify(now) === JSON.stringify(pulse)) return;
    const first = !pulse;
    pulse = now;
    fill(size, `${count(pulse.events, "event")} in the log`);
    if (first && (paged || list.contains(document.activeElement))) return;
    if (paged || list.contains(document.activeElement)) newer.hidden = false;
    else await reload();
  }

  // So that a missing key is noticed now.
  await get("spaces", { limit: 1 }, signal);
  await reload();
  // The first pulse makes the server read the whole space, so the list does not wait for it.
  follow().then(() => poll(follow, signal));
  return [heading("Timeline", size, actions, newer, live), h("div.toolbar", {}, inputs), list];
}

function nothing(space, filtered) {
  return filtered
    ? empty("search", "Nothing matches", ["A source, conversation or id must match in full. ",
      h("a", { href: link("timeline", { space }) }, "Clear the filters")])
    : empty("timeline", "This space is empty", "Saves and queries appear here as they happen.",
      `memory.space(${JSON.stringify(space)}).save("Moved to Lisbon")`);
}
