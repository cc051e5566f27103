// One event: what it wrote, who wrote it, what came of it, and how to take it back.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { link } from "../links.js";
import { badge, card, fields, folded, heading } from "../parts.js";
import { eventRow } from "../rows.js";
import { revertButton, rollBack } from "../undo.js";

export async function event({ space, at, item }, signal) {
  const { row, event, text, related, previous } = await get("inspector/event", { space, at, item }, signal);
  const to = (view, params, label) => h("a", { href: link(view, { space, ...params }) }, label);
  const filtered = (name) => row[name] && to("timeline", { [name]: row[name] }, row[name]);
  const revertible = row.counts && row.stream === "save";
  const undoable = row.stream === "undo" && !/^(events\.erased|fork\.)/.test(event.type);
  return [
    heading(
      [`${row.label} `, h("span.muted", {}, `#${row.position} `), !row.counts && badge("no longer counts", "warn")],
      `Recorded ${moment(row.recorded_at)} as ${row.type}`,
      row.stream !== "derived" && h("button", { onclick: () => rollBack(space, row.position) }, "Roll back to here"),
      undoable && h("button.danger", { onclick: () => rollBack(space, previous) }, "Undo this"),
      revertible && row.source && revertButton(space, "Revert its source", { source: row.source }),
      revertible && revertButton(space, "Revert this memory", { ids: [row.item] }, "button.danger")),
    h("section.card", { "aria-label": "Event" },
      h("p.quote", { dir: "auto", class: row.counts ? null : "void" }, text || row.text || "(no text)"),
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
