// What a space holds, each as a line that links to its page: profile entries, facts, records and conversations.

import { h } from "./dom.js";
import { count, day, moment, words } from "./format.js";
import { link } from "./links.js";
import { badge, marked } from "./parts.js";

const TOPICS = { pin: "query", instruction: "derived", health: "bad" };
const VALIDITIES = { holds: ["holds", "good"], ended: ["ended", "warn"], future: ["not yet"] };

export const topicBadge = (kind) => badge(kind, TOPICS[kind]);
export const validityBadge = ({ validity }) => badge(...VALIDITIES[validity]);
export const period = (fact) => (fact.valid_to ? `${day(fact.valid_from)} to ${day(fact.valid_to)}` : `from ${day(fact.valid_from)}`);
export const speaker = (record) => record.name ?? record.role;

export function recordBadges(record) {
  return [
    record.pinned && badge("pinned", "query"),
    record.changed && badge("since changed", "warn"),
    record.expires_at && badge(`expires ${day(record.expires_at)}`),
    record.kind === "decision" && badge("decision"),
  ];
}

const line = (style, row, href, ...content) => h(`a.held${style}`, { href, "data-step": true, "data-row": row }, content);

export function entryLine(space, entry, sought) {
  return line(".entry", `entry-${entry.id}`, link("entry", { space, id: entry.id }),
    topicBadge(entry.kind),
    h("span.text", { dir: "auto" }, marked(entry.text, sought)),
    h("time.notes", { datetime: entry.at }, day(entry.at)));
}

export function factLine(space, fact, sought) {
  const { quote } = fact.sources.at(-1);
  const name = (text) => h("b", { dir: "auto" }, marked(text, sought));
  return line("", `fact-${fact.id}`, link("fact", { space, id: fact.id }),
    h("span.text", { class: fact.validity === "ended" ? "void" : null },
      name(fact.subject), " ", marked(words(fact.predicate), sought), " ", name(fact.object)),
    h("span.text.muted", { dir: "auto" }, quote ? ["“", marked(quote, sought), "”"] : "Stated directly"),
    h("span.notes", {},
      validityBadge(fact), period(fact),
      fact.times_said > 1 && h("span", {}, `said ${count(fact.times_said, "time")}`),
      fact.replaced && h("span.clip", {}, `replaced “${fact.replaced.text}”`)));
}

/** A message leads to its place in its conversation, unless it is to be `opened`. */
export function recordLine(space, record, sought, opened = !record.role) {
  const href = opened
    ? link("memory", { space, id: record.id })
    : link("conversation", { space, id: record.conversation, row: record.id });
  return line("", `record-${record.id}`, href,
    h("span.text", { dir: "auto" },
      record.role && h("b.muted", {}, marked(speaker(record), sought), " "), marked(record.text, sought) || "(no text)"),
    h("span.notes", {},
      recordBadges(record),
      record.source && badge(marked(record.source, sought)),
      h("time", { datetime: record.at }, moment(record.at)),
      record.conversation && h("span.clip", {}, "in ", marked(record.conversation, sought))));
}

export function conversationLine(space, { id, opening, first_at, last_at }) {
  return line("", `conversation-${id}`, link("conversation", { space, id }),
    h("span.text", { dir: "auto" }, opening || "(no text)"),
    h("span.notes", {},
      h("time", { datetime: last_at }, day(first_at) === day(last_at) ? moment(last_at) : `${day(first_at)} to ${day(last_at)}`),
      h("span.clip", {}, id)));
}
