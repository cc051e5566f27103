// The spaces that the key covers.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { count, number } from "../format.js";
import { icon } from "../icons.js";
import { link } from "../links.js";
import { empty, heading, note } from "../parts.js";

const SHOWN = 200;

const colourOf = (name) => `series-${[...name].reduce((sum, letter) => sum + letter.codePointAt(0), 0) % 10}`;

export async function spaces(_, signal) {
  const names = [];
  let after;
  do {
    const page = await get("spaces", { limit: 1000, after }, signal);
    names.push(...page.items);
    after = page.next;
  } while (after);
  if (!names.length) {
    return h("div.card", {}, empty("spaces", "Nothing is saved yet",
      "A space appears with its first save. To look around on sample data:", "mnemolog demo --serve"));
  }

  const list = h("div.spaces");
  const filter = h("input", { type: "search", "aria-label": "Filter spaces", placeholder: "Filter spaces", oninput: show });
  function show() {
    const found = names.filter((name) => name.toLowerCase().includes(filter.value.toLowerCase()));
    fill(list,
      found.slice(0, SHOWN).map((space) =>
        h("a.space-row.card", { href: link("memories", { space }), "data-step": true },
          h("span.avatar", { class: colourOf(space), "aria-hidden": "true" }, [...space][0].toUpperCase()),
          h("span.clip", {}, space), icon("next"))),
      found.length > SHOWN && note(`And ${number(found.length - SHOWN)} more. Type to narrow them down.`),
      !found.length && note("No space has that in its name."));
  }
  show();
  return [heading("Spaces", `${count(names.length, "space")}. Each is the memory of one user, agent or team.`, filter), list];
}
