// A built context: its tokens by section, its messages, and what did not fit.

import { h } from "../dom.js";
import { count, json, number, words } from "../format.js";
import { link } from "../links.js";
import { badge, card, folded, note, table } from "../parts.js";

export function tokenBar({ asked, details: { sections, tokens } }) {
  const used = Object.entries(sections).filter(([, size]) => size > 0);
  const whole = Math.max(asked.budget ?? 0, tokens);
  const colour = (index) => `series-${index % 7}`;
  return card("Tokens", asked.budget ? `${number(tokens)} of a budget of ${number(asked.budget)}` : number(tokens),
    h("div.padded", {},
      h("div.tokens", { "aria-hidden": "true" }, used.map(([name, size], index) =>
        h("i", { class: colour(index), title: words(name), style: { width: `${(100 * size) / whole}%` } }))),
      h("ul.legend", {}, used.map(([name, size], index) =>
        h("li", {}, h("i", { class: colour(index) }), `${words(name)} `, h("span.mono.muted", {}, number(size)))))));
}

export function messages({ messages, tools, erased }) {
  return [
    erased.map((sentence) => note(badge("not exact", "warn"), " ", sentence)),
    h("ol.messages", {}, messages.map(({ role, name, content, ...rest }) =>
      h("li", {},
        h("span.role.mono", {}, role, name && h("div.muted", {}, name)),
        h("div", {},
          content && h("pre", { dir: "auto" }, typeof content === "string" ? content : json(content)),
          Object.keys(rest).length > 0 && h("pre.muted", {}, JSON.stringify(rest)))))),
    folded("The request as JSON", tools.length ? { messages, tools } : { messages }),
  ];
}

export function fitting(space, { returned, positions, details: { report, dropped } }, writes) {
  const name = (ref) => {
    const index = returned.findIndex((found) => found.id === ref);
    const write = writes[index];
    const href = write
      ? link("event", { space: returned[index].space, at: write.position })
      : link("event", { space, item: ref, at: positions[space] });
    return ref && h("a.text", { href }, write?.text || ref);
  };
  const rows = [
    ...report.filter(([, , action]) => action !== "kept").map(([section, ref, action, reason, tokens]) =>
      [badge(action, action === "condensed" ? "warn" : null), name(ref) ?? words(section), reason, number(tokens)]),
    ...Object.entries(dropped).map(([reason, items]) => [badge("dropped", "bad"), count(items, "item"), reason, "0"]),
  ];
  const kept = report.filter(([, , action]) => action === "kept").length;
  return card("Condensed or dropped", `${count(kept, "item")} kept whole`,
    rows.length ? table(["Action", "What", "Why", "Tokens left"], rows) : note("Everything fitted."));
}
