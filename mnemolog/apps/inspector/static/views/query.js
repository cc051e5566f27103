// A past read: what it returned and why, the prompt that it built, and what it gives today.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { count, duration, moment } from "../format.js";
import { hitList, keywordsOnly } from "../hits.js";
import { link } from "../links.js";
import { badge, card, failure, folded, heading, loading, note } from "../parts.js";
import { fitting, messages, tokenBar } from "./prompt.js";

const SHOWN = 100;
// Running a read again folds its whole space. Past this many events, that waits to be asked for.
const RERUN_AT_ONCE = 10_000;

export async function query({ space, id }, signal) {
  const [{ query, writes }, { events }] = await Promise.all([
    get("inspector/query", { id }, signal),
    get("inspector/pulse", { space }, signal),
  ]);
  const question = query.asked.query ?? query.asked.message;
  const isContext = "sections" in query.details;
  const [items, prompt, today] = [h("div", {}, answer(space, query, writes)), h("div"), h("div")];
  if (writes.includes(null)) {
    get("inspector/query", { id, derived: true }, signal).then(
      (traced) => fill(items, answer(space, query, traced.writes)),
      (error) => items.append(failure(error)));
  }

  function rerun() {
    fill(prompt, loading("Putting the prompt together again…"));
    fill(today, loading("Running it again…"));
    get("explain", { query_id: id }, signal).then(
      (explained) => {
        fill(today, shifts(explained));
        if (explained.prompt) fill(prompt, messages(explained.prompt));
      },
      (error) => [prompt, today].forEach((part) => fill(part, failure(error))));
  }
  if (events > RERUN_AT_ONCE) {
    const offer = (label) => note(h("button", { onclick: rerun }, label), ` This goes through ${count(events, "event")}.`);
    fill(prompt, offer("Show the prompt"));
    fill(today, offer("Run it again"));
  } else if (!query.erased) {
    rerun();
  }

  const position = query.positions[space];
  return [
    heading(
      [question ? `“${question.length > 200 ? `${question.slice(0, 200)}…` : question}” ` : "Query ",
        badge(query.operation, "query"), query.degraded && keywordsOnly()],
      `${moment(query.recorded_at)} · ${duration(query.duration_ms)}`,
      position != null && h("a.button", { href: link("tiers", { space, at: position }) }, "The tiers then"),
      question && h("a.button", { href: link("search", { space, q: question }) }, "Search this now")),
    query.error && failure({ message: `The read failed with ${query.error}` }),
    query.erased && h("div.card", {}, note("An erasure has emptied this record. Only its time is left.")),
    isContext && tokenBar(query),
    !query.erased && [
      items,
      isContext && [card("The prompt", "As it was built", prompt), fitting(space, query, writes)],
      card("The same read today", null, today, folded("Its arguments", query.asked)),
    ],
  ];
}

function answer(space, query, writes) {
  const { report } = query.details;
  // A context returns its conversation too, which the prompt shows better.
  const turns = new Set(report?.filter(([section]) => section === "conversation").map(([, ref]) => ref));
  const hits = query.returned
    .map((found, index) => returned(found, writes[index]))
    .filter((hit) => hit.space !== space || !turns.has(hit.id));
  if (report) hits.sort((a, b) => (b.score ?? 0) - (a.score ?? 0));
  return card(report ? "Recalled" : "Returned", count(hits.length, "item"),
    hits.length ? hitList(hits.slice(0, SHOWN)) : note("Nothing."),
    hits.length > SHOWN && note(`And ${count(hits.length - SHOWN, "more item")}.`));
}

function returned(found, write) {
  if (!write) return { ...found, text: found.id, notes: "No single event wrote this" };
  return {
    ...found,
    text: write.text || found.id,
    href: link("event", { space: found.space, at: write.position }),
    notes: [
      !write.counts && badge("no longer counts", "warn"),
      write.source && badge(write.source),
      [write.speaker, write.conversation, `event #${write.position}`].filter(Boolean).join(" · "),
    ],
  };
}

function shifts({ now, difference }) {
  if (!now || now.error) return note(now?.error ?? "Its record has been erased.");
  if (!difference.length) return note("It returns the same items, in the same order.");
  const tones = { gone: "bad", new: "good", rewritten: "warn" };
  return h("ul.list", {}, difference.map((shift) =>
    h("li.inline", {},
      badge(shift.change, tones[shift.change]),
      h("a.text", { href: link("event", { space: shift.space, item: shift.id }) }, shift.text ?? shift.id),
      h("span.muted.mono", { title: "Its rank then, and now" }, `${shift.rank_then ?? "–"} → ${shift.rank_now ?? "–"}`))));
}
