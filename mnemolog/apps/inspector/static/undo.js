// Undo, revert and rollback: always a preview first, and afterwards a way back.

import { get, post } from "./api.js";
import { changeList } from "./changes.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { count, shortId } from "./format.js";
import { link, redraw } from "./links.js";
import { notify } from "./parts.js";
import { action, lacks } from "./rights.js";

/** `selection` has one of `ids`, `conversation` and `source`. */
export function revertButton(space, label, selection, style) {
  const [name] = Object.values(selection).flat();
  const what = `${selection.ids ? "every write of" : "all from"} “${shortId(name)}”`;
  return action(label, lacks("write"), () => preview(space, "revert", selection, {
    title: `Revert ${what}?`,
    advice: "These events stop counting in every tier. Everything else stays.",
    verb: "Revert",
    done: `Reverted ${what}`,
  }), style);
}

/** It takes back the writes at some positions, and nothing after them. */
export function undoButton(space, label, position, style) {
  const verb = label.split(" ")[0];
  const what = position.length > 1 ? count(position.length, "write") : `event #${position[0]}`;
  return action(label, lacks("write"), () => preview(space, "undo", { position }, {
    title: `${verb} ${what}?`,
    advice: "What it replaced or removed comes back. Everything that was saved since stays.",
    verb,
    done: `${verb === "Undo" ? "Undid" : "Reverted"} ${what}`,
  }), style);
}

/** `where` gives the position. */
export function rollbackButton(space, where, style) {
  return action("Roll back to here", lacks("write"), () => {
    const to = where();
    preview(space, "rollback", { to }, {
      title: `Roll back to ${to ? `position ${to}` : "the empty space"}?`,
      advice: "The whole space returns to that point. Later events stay in the log.",
      verb: "Roll back",
      done: `Rolled back to position ${to}`,
    });
  }, style);
}

function preview(space, route, body, { title, advice, verb, done }) {
  ask({
    title, verb, advice: `${advice} You can undo this.`,
    async preview() {
      const { changes, totals, position } = await get("inspector/preview", { space, ...body });
      return { content: changeList(changes, totals), position };
    },
    async apply(seen) {
      const { changes, position } = await post(route, { space }, { ...body, if_at: seen.position });
      notify(
        h("a", { href: link("event", { space, at: position }) }, `${done}: ${count(changes.length, "change")}.`),
        undoButton(space, "Undo", [position]));
      redraw();
    },
  });
}
