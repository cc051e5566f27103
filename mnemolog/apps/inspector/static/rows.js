// A save or a query as one line, which links to its page.

import { h } from "./dom.js";
import { clock, count, duration } from "./format.js";
import { icon } from "./icons.js";
import { link } from "./links.js";
import { badge, marked } from "./parts.js";

// The first that an event's type matches.
const ICONS = [
  [/deleted|cleared|erased|retracted|expired/, "remove"],
  [/rolled_back|reverted|taken_back/, "undo"],
  [/^fork\./, "fork"],
  [/extracted|summarised|found|annotated/, "derived"],
  [/^(message|conversation)\./, "message"],
  [/^task\./, "task"],
  [/^decision\./, "decision"],
  [/^(entity|relationship|fact)\./, "graph"],
  [/^memory\./, "note"],
  [/^build_context/, "prompt"],
  [/./, "search"],
];

const FATES = { changed: "since changed" };

/** What has become of an event, unless it stands. */
export function fateOf({ counts, fate }) {
  return (fate || !counts) && badge(FATES[fate] ?? fate ?? "no longer counts", "warn");
}

export const isVoid = ({ counts, fate }) => !counts || fate === "deleted" || fate === "replaced";

export function eventRow(space, row, sought) {
  const isQuery = row.stream === "query";
  const href = isQuery
    ? link("query", { space, id: row.id })
    : link("event", { space, at: row.position });
  const [, picture] = ICONS.find(([pattern]) => pattern.test(row.type));
  const notes = [
    fateOf(row),
    row.error && badge("failed", "bad"),
    row.source && badge(row.source),
    row.conversation && h("span.clip", {}, row.conversation),
    isQuery
      ? h("span", {}, `${count(row.returned, "result")} · ${duration(row.duration_ms)}`)
      : h("span.mono", {}, `#${row.position}`),
  ];
  return h("a.row", { href, "data-step": true, "data-row": `${row.stream}-${row.position}`, class: isVoid(row) ? "void" : null },
    h("time.mono", { datetime: row.recorded_at }, clock(row.recorded_at)),
    h("span.type", { class: row.stream, title: row.type }, h("span.chip", {}, icon(picture)), h("span.clip", {}, marked(row.label, sought))),
    h("span.text", { dir: "auto" }, row.speaker && h("b", {}, marked(row.speaker, sought), " "), marked(row.text, sought)),
    h("span.notes", {}, notes));
}
