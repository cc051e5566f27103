// Small pieces that several views are made of.

import { fill, h } from "./dom.js";
import { json } from "./format.js";
import { icon } from "./icons.js";
import { whyNot } from "./rights.js";

export const badge = (text, tone) => h("span.badge", { class: tone }, text);
export const note = (...text) => h("p.note", {}, text);
export const loading = (text = "Loading…") => h("p.loading", {}, text);

export function heading(title, subtitle, ...actions) {
  return h("div.heading", {},
    h("div", {}, h("h1", {}, title), subtitle && h("p.muted", {}, subtitle)),
    h("div.actions", {}, actions),
    whyNot(actions));
}

export function card(title, aside, ...content) {
  return h("section.card", { "aria-label": title },
    h("header", {}, h("h2", {}, title), h("span.muted", {}, aside)), content);
}

export function empty(picture, title, advice, example) {
  return h("div.empty", {}, h("span.chip", {}, icon(picture)), h("h2", {}, title), h("p", {}, advice), example && h("pre", {}, example));
}

export function failure(error, ...more) {
  return h("p.alert", { role: "alert" }, error.message, more);
}

/** A text in which these phrases stand out. */
export function marked(text, phrases = []) {
  const sought = phrases.filter(Boolean).map((phrase) => phrase.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  if (!sought.length || !text) return text;
  return text.split(new RegExp(`(${sought.join("|")})`, "iu")).map((part, index) => (index % 2 ? h("mark", {}, part) : part));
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

export function notify(text, action) {
  const notices = document.getElementById("notices");
  const dismiss = h("button.plain", { "aria-label": "Dismiss", onclick: () => fill(notices) }, "✕");
  fill(notices, h("div.notice", {}, h("span", {}, text), action, dismiss));
}
