// A past read: what it returned and why, the prompt that it built, and what has changed it since.

import { get } from "../api.js";
import { h } from "../dom.js";
import { duration, moment, words } from "../format.js";
import { keywordsOnly } from "../hits.js";
import { link } from "../links.js";
import { later, loader } from "../loading.js";
import { badge, card, failure, folded, heading, note } from "../parts.js";
import { whyNot } from "../rights.js";
import { undoButton } from "../undo.js";
import { answer, context } from "./answer.js";
import { messages } from "./prompt.js";

const TONES = { gone: "bad", new: "good", rewritten: "warn" };
const BLAMED = 50;

export async function query({ space, id }, signal) {
  const page = await get("inspector/query", { id }, signal);
  const { query } = page;
  if (query.space !== space && !Object.hasOwn(query.positions, space)) location.replace(link("query", { space: query.space, id }));
  const { message, conversation, budget } = query.asked;
  const question = query.asked.query ?? message;
  const items = h("div", {}, answer(space, query, page.writes));
  if (page.writes.includes(null)) {
    const traced = (wanted) => get("inspector/query", { id, derived: true }, wanted);
    loader(items, signal)(async (wanted) => answer(space, query, (await traced(wanted).catch(() => page)).writes), true);
  }
  const part = (route, params, waiting, show) => later(async (wanted) => show(await get(route, params, wanted)), signal, waiting);
  const blame = () => part("blame", { query_id: id }, "Looking for them…", blamed);
  const offer = h("button.more", { onclick: () => offer.replaceWith(blame()) }, "Find them");
  const since = () => [
    card("The same read today", null, part("inspector/today", { id }, "Running it again…", shifts), folded("Its arguments", query.asked)),
    card("Blame", "The writes that have changed its result since", page.is_large ? offer : blame()),
  ];
  const prompt = () =>
    card("The prompt", "Exactly as it was built", part("inspector/prompt", { id }, "Putting it together again…", messages));

  const position = query.positions[space];
  return [
    heading(
      [question ? `“${question.length > 200 ? `${question.slice(0, 200)}…` : question}” ` : "Query ",
        badge(query.operation, "query"), query.degraded && keywordsOnly()],
      `${moment(query.recorded_at)} · ${duration(query.duration_ms)}`,
      position != null && h("a.button", { href: link("tiers", { space, at: position }) }, "The tiers then"),
      question && h("a.button", { href: link("search", { space, q: question }) }, "Search this now"),
      message && h("a.button", { href: link("try", { space, message, conversation, budget }) }, "Try this now")),
    query.error && failure({ message: `The read failed with ${query.error}` }),
    query.erased && h("div.card", {}, note("An erasure has emptied this record. Only its time is left.")),
    "sections" in query.details
      ? context(space, page, { items, prompt: prompt(), more: since() })
      : !query.erased && [items, since()],
  ];
}

function shifts({ error, difference }) {
  if (error) return note(error);
  if (!difference.length) return note("It returns the same items, in the same order.");
  return h("ul.list", {}, difference.map((shift) =>
    h("li.inline", {},
      badge(shift.change, TONES[shift.change]),
      h("a.text", { href: link("event", { space: shift.space, item: shift.id }) }, shift.text ?? shift.id),
      h("span.muted.mono", { title: "Its rank then, and now" }, `${shift.rank_then ?? "–"} → ${shift.rank_now ?? "–"}`))));
}

function blamed({ items }) {
  if (!items.length) return note("No write has changed it.");
  const buttons = items.slice(0, BLAMED).map(({ space, position }) => undoButton(space, "Undo this write", [position]));
  return [
    h("ul.list", {}, buttons.map((button, index) => {
      const { space, position, type, text, source, recorded_at, effects } = items[index];
      return h("li.blamed", {},
        h("div", {},
          h("a.text", { href: link("event", { space, at: position }), dir: "auto", "data-step": true }, text || words(type.replace(".", " "))),
          h("div.notes", {},
            [...new Set(effects.map((shift) => shift.change))].map((change) => badge(change, TONES[change])),
            source && badge(source), `${moment(recorded_at)} · event #${position}`)),
        button);
    })),
    items.length > BLAMED && note("These touched the highest places. `mnemolog blame` lists them all."),
    whyNot(buttons),
  ];
}
