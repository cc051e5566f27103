// A built context: its tokens by section, its messages, and what did not fit.

import { h } from "../dom.js";
import { count, json, number, words } from "../format.js";
import { link } from "../links.js";
import { badge, card, folded, note } from "../parts.js";

const TONES = { condensed: "warn", dropped: "bad" };

export function tokenBar({ asked, details: { sections, tokens } }) {
  const used = Object.entries(sections).filter(([, size]) => size > 0);
  const whole = Math.max(asked.budget ?? 0, tokens);
  const colour = (index) => `series-${index % 10}`;
  return card("Tokens", asked.budget ? `${number(tokens)} of a budget of ${number(asked.budget)}` : number(tokens),
    h("div.padded", {},
      h("div.tokens", { "aria-hidden": "true" }, used.map(([name, size], index) =>
        h("i", { class: colour(index), title: words(name), style: { width: `${(100 * size) / whole}%` } }))),
      h("ul.legend", {}, used.map(([name, size], index) =>
        h("li", {}, h("i", { class: colour(index) }), `${words(name)} `, h("span.mono.muted", {}, number(size)))))));
}

export function messages({ messages, tools, erased, omitted }) {
  return [
    erased.map((sentence) => note(badge("not exact", "warn"), " ", sentence)),
    omitted ? note(badge("not whole", "warn"), ` The caller keeps ${count(omitted, "more message")}.`) : null,
    h("ol.messages", {}, messages.map(({ role, name, content, ...rest }) =>
      h("li", { class: /^<(memory|profile)>/.test(String(content)) ? "recalled" : null },
        h("span.role", {}, role, name && h("span.muted", {}, ` ${name}`)),
        h("div", {},
          content && h("pre", { dir: "auto" }, typeof content === "string" ? content : json(content)),
          Object.keys(rest).length > 0 && h("pre.muted", {}, JSON.stringify(rest)))))),
    folded("The request as JSON", tools.length ? { messages, tools } : { messages }),
  ];
}

export function fitting(space, { returned, details }, writes, leftOut) {
  const { report, dropped, left_out: named = [] } = details;
  const line = (action, what, why) => h("li.inline", {}, badge(action, TONES[action]), what, h("span.notes", {}, why));
  const name = (section, write, home = space) => (write
    ? h("a.text", { href: link("event", { space: home, at: write.position }), dir: "auto" }, write.text || write.item)
    : h("span", {}, `An item of the ${words(section)}`));
  const changed = report.filter(([, , action]) => action !== "kept").map(([section, ref, action, reason, tokens]) => {
    const index = returned.findIndex((found) => found.id === ref);
    return line(action, name(section, writes[index], returned[index]?.space), [reason, h("br"), `${count(tokens, "token")} left`]);
  });
  const isNearMiss = (ref) => details.near_misses?.some((miss) => miss.id === ref);
  const known = named.filter(([, ref]) => Object.hasOwn(leftOut, ref) && !isNearMiss(ref));
  const gone = known.map(([section, ref, reason]) => line("dropped", name(section, leftOut[ref]), reason));
  const others = Object.entries(dropped).map(([reason, total]) => {
    const rest = total - known.filter(([, , why]) => why === reason).length;
    return rest > 0 && line("dropped", h("span", {}, count(rest, rest < total ? "more item" : "item")), reason);
  });
  const lost = Object.values(dropped).reduce((sum, size) => sum + size, 0);
  const lines = [...changed, ...gone, ...others].filter(Boolean);
  return card("Condensed or dropped", `${number(details.kept ?? report.length - changed.length)} kept whole · ${number(lost)} dropped`,
    lines.length ? h("ul.list.items", { tabindex: 0 }, lines) : note("Everything fitted."));
}
