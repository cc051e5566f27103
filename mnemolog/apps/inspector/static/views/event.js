// One event: what it wrote, who wrote it, what came of it, and how to take it back.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { link } from "../links.js";
import { followed } from "../live.js";
import { eraseButton } from "../mend.js";
import { card, fields, folded, heading } from "../parts.js";
import { eventRow, fateOf, isVoid } from "../rows.js";
import { revertButton, rollbackButton, undoButton } from "../undo.js";

export async function event({ space, at, item }, signal) {
  const { page, light } = await followed(space, signal, () => get("inspector/event", { space, at, item }, signal));
  const { row, event, text, related } = page;
  const to = (view, params, label) => h("a", { href: link(view, { space, ...params }) }, label);
  const filtered = (name) => row[name] && to("timeline", { [name]: row[name] }, row[name]);
  const hasRecord = text !== null && row.counts && row.fate !== "deleted";
  return [
    heading(
      [`${row.label} `, h("span.muted", {}, `#${row.position} `), fateOf(row)],
      `Recorded ${moment(row.recorded_at)} as ${row.type}`,
      light,
      hasRecord && h("a.button", { href: link("memory", { space, id: row.item }) }, "Open the memory"),
      row.stream !== "derived" && rollbackButton(space, () => row.position),
      row.counts && takingBack(space, page),
      row.stream === "save" && eraseButton(space, { kind: "record", id: row.item })),
    h("section.card", { "aria-label": "Event" },
      h("p.quote", { dir: "auto", tabindex: 0, class: isVoid(row) ? "void" : null }, text || row.text || "(no text)"),
      fields({
        "Memory id": filtered("item"),
        Source: filtered("source"),
        Conversation: filtered("conversation"),
        Speaker: row.speaker,
        Happened: event.at && moment(event.at),
        Model: event.model,
        See: h("span.links", {},
          row.item && to("timeline", { item: row.item, show: "query" }, "Queries that returned it"),
          to("tiers", { at: row.position }, "The tiers then"),
          to("diff", { start: row.position - 1, end: row.position }, "What it changed")),
      }),
      folded("The event as JSON", event)),
    related.length > 0 && card(
      row.stream === "undo" ? "What it reverted" : "Other versions, and what was derived",
      count(related.length, "event"),
      h("div.rows", {}, related.map((other) => eventRow(space, other)))),
  ];
}

function takingBack(space, { row, related, writes }) {
  if (row.stream === "derived") return revertButton(space, "Revert this finding", { ids: [row.id] }, "button.danger");
  if (/^(events\.erased|fork\.|notes\.expired)/.test(row.type)) return null;
  if (row.stream === "undo" || /deleted|retracted|cleared/.test(row.type)) return undoButton(space, "Undo this", writes, "button.danger");
  const hasOthers = related.some((other) => other.stream === "save" && other.counts && !writes.includes(other.position));
  return [
    row.source && revertButton(space, "Revert its source", { source: row.source }),
    hasOthers && revertButton(space, "Revert every version", { ids: [row.item] }),
    undoButton(space, "Revert this memory", writes, "button.danger"),
  ];
}
