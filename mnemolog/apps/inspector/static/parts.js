// Small pieces that several views are made of.

import { fill, h } from "./dom.js";
import { clock, count, duration, json } from "./format.js";
import { link } from "./links.js";

export const badge = (text, tone) => h("span.badge", { class: tone }, text);
export const note = (...text) => h("p.note", {}, text);
export const loading = (text = "Loading…") => h("p.loading", {}, text);

export function heading(title, subtitle, ...actions) {
  return h("div.heading", {},
    h("div", {}, h("h1", {}, title), subtitle && h("p.muted", {}, subtitle)),
    h("div.actions", {}, actions));
}

export function card(title, aside, ...content) {
  return h("section.card", { "aria-label": title },
    h("header", {}, h("h2", {}, title), h("span.muted", {}, aside)), content);
}

export function empty(title, advice, example) {
  return h("div.empty", {}, h("h2", {}, title), h("p", {}, advice), example && h("pre", {}, example));
}

export function failure(error) {
  return h("p.alert", { role: "alert" }, error.message);
}

export function folded(title, value) {
  return h("details", {}, h("summary", {}, title), h("pre", {}, json(value)));
}

export function fields(entries) {
  const given = Object.entries(entries).filter(([, value]) => value != null);
  return h("dl.fields", {}, given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

export function table(columns, rows) {
  return h("div.scroll", { tabindex: 0 }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))))));
}

/** Gives a function that loads new content into `element`. A later call overrules an earlier. */
export function loader(element, signal) {
  let current;
  return async (load) => {
    current?.abort();
    const mine = (current = new AbortController());
    const wanted = AbortSignal.any([signal, mine.signal]);
    element.setAttribute("aria-busy", "true");
    const content = await load(wanted).catch(failure);
    if (wanted.aborted) return;
    element.removeAttribute("aria-busy");
    fill(element, content);
  };
}

/** A save or a query, as a link to its page. */
export function eventRow(space, row) {
  const isQuery = row.stream === "query";
  const href = isQuery
    ? link("query", { space, id: row.id })
    : link("event", { space, at: row.position });
  const notes = [
    !row.counts && badge("no longer counts", "warn"),
    row.error && badge("failed", "bad"),
    row.source && badge(row.source),
    row.conversation && h("span.clip", {}, row.conversation),
    isQuery
      ? h("span", {}, `${count(row.returned, "result")} · ${duration(row.duration_ms)}`)
      : h("span.mono", {}, `#${row.position}`),
  ];
  return h("a.row", { href, "data-step": true, class: row.counts ? null : "void" },
    h("time.mono", { datetime: row.recorded_at }, clock(row.recorded_at)),
    h("span.type.mono", { class: row.stream, title: row.type }, row.type),
    h("span.text", { dir: "auto" }, row.speaker && h("b", {}, `${row.speaker} `), row.text),
    h("span.notes", {}, notes));
}
