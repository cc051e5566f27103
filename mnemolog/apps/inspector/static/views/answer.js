// What a read returned, and for a context also its tokens and what it left out.

import { h } from "../dom.js";
import { count, shortId } from "../format.js";
import { hitList } from "../hits.js";
import { link } from "../links.js";
import { badge, card, note } from "../parts.js";
import { fateOf } from "../rows.js";
import { fitting, tokenBar } from "./prompt.js";

const SHOWN = 100;
const ICONS = { profile: "memories", preferences: "message", task: "task", facts: "graph", knowledge: "graph", summaries: "derived" };

/** The caller gives the `prompt`. It may give its own `items`, and `more` to follow the rest. */
export function context(space, { query, writes, near_misses, left_out }, { prompt, items, more }) {
  return [
    tokenBar(query),
    h("div.halves.context", {},
      h("div", {}, items ?? answer(space, query, writes), nearMisses(query, near_misses), more, fitting(space, query, writes, left_out)),
      prompt),
  ];
}

function nearMisses(query, writes) {
  const misses = query.details.near_misses?.map((miss, index) => {
    const hit = returned({ signals: {}, ...miss }, writes[index], undefined, query);
    return { ...hit, notes: [h("span.reason", {}, miss.reason), hit.notes] };
  });
  return misses && card("Near misses", "The best of what was left out", misses.length ? hitList(misses) : note("None."));
}

export function answer(space, query, writes) {
  const { report } = query.details;
  const sections = new Map(report?.map(([section, ref]) => [ref, section]));
  const hits = query.returned
    .map((found, index) => returned(found, writes[index], sections.get(found.id), query))
    // A context returns its conversation too, which the prompt shows better.
    .filter((hit) => hit.space !== space || sections.get(hit.id) !== "conversation");
  if (report) hits.sort((a, b) => (b.score ?? 0) - (a.score ?? 0));
  return card(report ? "Recalled" : "Returned", count(hits.length, "item"),
    hits.length ? hitList(hits.slice(0, SHOWN)) : note("Nothing."),
    hits.length > SHOWN && note(`And ${count(hits.length - SHOWN, "more item")}.`));
}

function returned(found, write, section, { asked }) {
  const { space, id } = found;
  const icon = ICONS[section];
  if (!write && section === "preferences") {
    const href = link("timeline", { space, conversation: asked.conversation, text: "context_saved" });
    return { ...found, icon, href, text: `The conversation's ${id}`, notes: asked.conversation };
  }
  if (!write && section === "knowledge") {
    return { ...found, icon, href: link("graph", { space, around: id }), text: id, notes: "An entity, with its relationships" };
  }
  if (!write) return { ...found, icon, text: shortId(id), notes: section ?? "No single event wrote this" };
  return {
    ...found,
    icon,
    text: write.text || found.id,
    href: link("event", { space: found.space, at: write.position }),
    notes: [
      fateOf(write),
      write.source && badge(write.source),
      [write.speaker, write.conversation, `event #${write.position}`].filter(Boolean).join(" · "),
    ],
  };
}
