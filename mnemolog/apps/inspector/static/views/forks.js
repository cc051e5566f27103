// The copies that were made of a space, and making another.

import { get, post } from "../api.js";
import { ask, labelled } from "../dialog.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { link } from "../links.js";
import { empty, heading } from "../parts.js";
import { action, lacksForking } from "../rights.js";

export async function forks({ space }, signal) {
  const { own, forks } = await get("inspector/family", { space, forks: true }, signal);
  return [
    heading("Forks", ["Copies of this space, to try things on. ", origin(own)], forkButton(space, "New fork")),
    h("section.card", { "aria-label": "Forks" }, forks.length
      ? forks.reverse().map((fork) =>
        h("a.held", { href: link("memories", { space: fork.space }), "data-step": true },
          h("b.text", {}, fork.space), h("span.notes", {}, `Made ${moment(fork.made_at)}`)))
      : empty("fork", "It has no fork", "A fork starts as a copy, and then goes its own way. An erase here reaches its copies too.")),
  ];
}

export async function originOf(space, signal) {
  return origin((await get("inspector/family", { space }, signal)).own);
}

function origin(own) {
  return own && ["This is a fork of ", h("a", { href: link("memories", { space: own.origin }) }, own.origin), `, made ${moment(own.made_at)}.`];
}

/** `where` gives the position, or null for now. */
export function forkButton(space, label, where = () => null) {
  return action(label, lacksForking(), () => {
    const at = where();
    const name = h("input", { required: true, autofocus: true, autocomplete: "off" });
    ask({
      title: `Fork “${space}”`,
      advice: `The new space starts as a copy of this one as it ${at === null ? "is now" : `was at position ${at}`}. What you do there leaves this one alone.`,
      verb: "Fork",
      style: "button.primary",
      inputs: labelled("Name of the new space", name),
      async apply() {
        const made = await post("fork", { space }, { name: name.value, at });
        location.hash = link("memories", { space: made.space });
      },
    });
  });
}
