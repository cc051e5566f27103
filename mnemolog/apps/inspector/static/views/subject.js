// One memory, fact or profile entry: what it says, where that came from, and how to put it right.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count, json, moment } from "../format.js";
import { entryLine, factLine, period, recordBadges, recordLine, topicBadge, validityBadge } from "../held.js";
import { link } from "../links.js";
import { followed } from "../live.js";
import { later } from "../loading.js";
import { mendButtons } from "../mend.js";
import { badge, card, fields, heading, note } from "../parts.js";
import { eventRow } from "../rows.js";

const TITLES = { note: "Note", decision: "Decision" };

export async function memory({ space, id }, signal) {
  const { page, buttons } = await open(space, "record", id, signal);
  const { record, sources: [{ record: row }] } = page;
  const listed = (route, params, draw, none) => later(async (wanted) => {
    const { items, next } = await get(`inspector/${route}`, { space, ...params }, wanted);
    return [items.map((item) => draw(space, item)), !items.length && note(none), next && note("These are the latest.")];
  }, signal);
  return [
    heading([`${TITLES[record.kind] ?? "Message"} `, recordBadges({ ...row, kind: null, pinned: page.pinned })],
      `${row.role ? "Said" : "From"} ${moment(record.at)}`, buttons),
    h("section.card", { "aria-label": "Memory" }, quote(record.text), fields({
      Speaker: row.name ?? row.role,
      Conversation: record.conversation &&
        h("a", { href: link("conversation", { space, id: record.conversation, row: id }) }, record.conversation),
      Source: record.source && h("a", { href: link("timeline", { space, source: record.source }) }, record.source),
      Saved: moment(record.created_at),
      Expires: record.expires_at && moment(record.expires_at),
      "Pinned from": record.source === "inspector" && typeof record.metadata.pinned_from === "string"
        ? h("a", { href: link("event", { space, item: record.metadata.pinned_from }) }, "The original") : null,
      "Tool calls": data(record.envelope?.tool_calls),
      Context: data(record.context),
      Result: data(record.result),
      Feedback: data(record.feedback),
      Outcome: data(record.outcome),
      Metadata: data(record.metadata),
      "Memory id": id,
      See: h("a", { href: link("timeline", { space, item: id, show: "query" }) }, "Queries that returned it"),
    })),
    h("div.halves", {},
      card("In the profile", null, listed("profile", { source: id }, entryLine, "None of it is.")),
      card("Facts drawn from it", null, listed("facts", { source: id }, factLine, "None."))),
    card("Its versions", "Open one to revert it", listed("timeline", { item: id, show: "save" }, eventRow, "None.")),
  ];
}

export async function fact({ space, id }, signal) {
  const { page, buttons } = await open(space, "fact", id, signal);
  const { fact } = page;
  const other = (each) => each && h("a", { href: link("fact", { space, id: each.id }), dir: "auto" }, each.text);
  const [type, around] = fact.subject_ref;
  return [
    heading(["Fact ", validityBadge(fact), " ", page.pinned && badge("pinned", "query")], null, buttons),
    h("section.card", { "aria-label": "Fact" }, quote(page.text), fields({
      When: period(fact),
      Replaced: other(fact.replaced),
      "Replaced by": other(fact.replaced_by),
      "Read by": fact.sources.at(-1).model,
      See: h("span.links", {},
        h("a", { href: link("memories", { space, q: fact.object }) }, "All that mentions it"),
        h("a", { href: link("graph", { space, around, type }) }, "The graph around it")),
    })),
    sources(space, page),
  ];
}

export async function entry({ space, id }, signal) {
  const { page, buttons } = await open(space, "entry", id, signal);
  return [
    heading(["Profile entry ", topicBadge(page.topic)], "A prompt has it in these words, whatever is asked.", buttons),
    h("section.card", { "aria-label": "Profile entry" }, quote(page.text)),
    sources(space, page),
  ];
}

async function open(space, kind, id, signal) {
  const { page, light } = await followed(space, signal, () => get("inspector/subject", { space, kind, id }, signal));
  return { page, buttons: [light, mendButtons(space, { kind, id }, page)] };
}

const data = (value) => (value == null || json(value) === "{}" ? null : h("pre", {}, typeof value === "string" ? value : json(value)));
const quote = (text) => h("p.quote", { dir: "auto", tabindex: 0 }, text || "(no text)");

function sources(space, { sources, times_said }) {
  return card("Where it was said", count(times_said, "time"),
    sources.map(({ id, record }) => (record
      ? recordLine(space, record, [], true)
      : h("a.held", { href: link("event", { space, item: id }), "data-step": true }, "Stated directly, by the application or an operator"))),
    times_said > sources.length && note("These are the latest."));
}
