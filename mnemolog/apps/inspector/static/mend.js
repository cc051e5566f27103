// Edit, Pin, Delete and Erase. Each first says what will go with it.

import { get, post } from "./api.js";
import { ask, labelled } from "./dialog.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { here, redraw } from "./links.js";
import { note, notify } from "./parts.js";
import { lastList } from "./place.js";
import { action, lacks } from "./rights.js";
import { undoButton } from "./undo.js";

const NOUNS = { record: "memory", fact: "fact", entry: "profile entry", conversation: "conversation" };
const OUTCOMES = {
  reworded: "These words change",
  becomes: "They become",
  reread: "These are worked out again from the new words, and may change or go",
  pinned: "This will be in every prompt",
  unpinned: "This stays, without its pin",
  goes: "These go",
  returns: "These hold again",
  stays: "These stay as they are, and a prompt may still quote them",
};
const EDITS = {
  record: "It keeps its time, as a correction does. The old words stay in the log until you erase it.",
  fact: "The value is corrected in the words that it came from too, as a prompt may quote them.",
  entry: "An entry quotes what was said, so this corrects those words.",
};

/** `target` has the `kind` and the `id`, and `page` is the subject's. */
export function mendButtons(space, target, page) {
  return [
    action("Edit", lacks("write"), () => edit(space, target, page)),
    action(page.pinned ? "Unpin" : "Pin", lacks("write"), () => pin(space, target, page.pinned)),
    action("Delete", lacks("write"), () => remove(space, target, page)),
    eraseButton(space, target),
  ];
}

export function eraseButton(space, target, label = "Erase") {
  const isAll = target.kind === "space";
  const typed = () => h("input", {
    required: true, autocomplete: "off",
    oninput: ({ target: input }) => input.setCustomValidity(input.value === space ? "" : "That is not its name."),
  });
  return action(label, lacks("admin"), () => mend(space, () => ({ ...target, action: "erase" }), {
    title: isAll ? `Erase everything in “${space}”?` : `Erase this ${NOUNS[target.kind]}?`,
    advice: [h("b", {}, "This is final."), " It is destroyed in the log and in every store, with all its earlier versions and what was derived from it. No undo or rollback brings it back."],
    verb: "Erase",
    inputs: isAll && labelled("Type the space's name to confirm", typed()),
    done: "Erased.",
    leaves: true,
  }), "button.danger");
}

function edit(space, target, { editable, fact, version }) {
  const box = fact
    ? h("input", { value: editable, required: true, autofocus: true, dir: "auto", "data-previewed": true })
    : h("textarea", { required: true, autofocus: true, rows: 4, dir: "auto" }, editable);
  // A text box turns every kind of line ending into one.
  const text = () => (editable.includes("\r\n") ? box.value.replaceAll("\n", "\r\n") : box.value);
  mend(space, () => ({ ...target, action: "edit" }), {
    title: `Edit this ${NOUNS[target.kind]}`,
    advice: `${EDITS[target.kind]} You can undo this.`,
    verb: "Save",
    style: "button.primary",
    inputs: labelled(fact ? `${fact.subject} ${fact.predicate.replaceAll("_", " ")}` : "Text", box),
    text,
    isPreviewed: Boolean(fact),
    version,
    done: "Saved.",
    leaves: target.kind !== "record",
  });
}

function pin(space, target, isPinned) {
  const verb = isPinned ? "Unpin" : "Pin";
  mend(space, () => ({ ...target, action: verb.toLowerCase() }), {
    title: `${verb} this ${NOUNS[target.kind]}?`,
    advice: isPinned
      ? "It will reach a prompt only as other memories do. You can undo this."
      : "A pinned note is in every prompt, and the model is told to heed it. Pin only words that you trust. A long one is cut to fit. You can undo this.",
    verb,
    style: "button.primary",
    done: `${verb}ned.`,
    leaves: isPinned && target.kind === "entry",
  });
}

function remove(space, target, { sources }) {
  const isQuoted = target.kind === "fact" && sources.some((source) => source.record);
  const words = isQuoted && h("input", { type: "checkbox", "data-previewed": true });
  mend(space, () => ({ ...target, action: words && !words.checked ? "retract" : "delete" }), {
    title: `Delete this ${NOUNS[target.kind]}?`,
    advice: `${target.kind === "entry" ? "This deletes each memory that says it. " : ""}What is deleted stays in the log, so you can undo this.`,
    verb: "Delete",
    inputs: words && labelled("Also delete the memories that say it", words),
    done: "Deleted.",
    leaves: true,
  });
}

/**
 * `asked` gives the action, kind and id. After one that `leaves`, the page has nothing to show.
 * An edit starts from the `version` that filled its box, which a later preview must not replace.
 */
function mend(space, asked, { text, isPreviewed, version, done, leaves, ...dialog }) {
  ask({
    ...dialog,
    async preview() {
      const params = { space, ...asked() };
      const plan = await get("inspector/plan", { ...params, text: isPreviewed ? text() : null });
      return { content: consequences(plan), params, planned: plan.version };
    },
    async apply({ params, planned }) {
      const body = { version: version ?? planned, text: text?.() };
      const { positions, erased } = await post("inspector/mend", params, body).catch((error) => {
        if (error.name === "SpaceMoved") version = null;
        throw error;
      });
      const pending = Object.entries(erased?.pending ?? {}).map(([place, why]) => ` Not yet in ${place}: ${why}`);
      notify([done, pending], positions.length > 0 && undoButton(space, "Undo", positions));
      if (leaves && here().view !== "memories") location.replace(lastList(space));
      else redraw();
    },
  });
}

function consequences({ consequences: { groups, unread }, erased }) {
  return [
    Object.entries(OUTCOMES).map(([outcome, title]) => {
      const { lines, total } = groups[outcome] ?? {};
      return lines && h("section.changes", { "aria-label": title },
        h("h3", {}, title),
        h("ul.list", {}, lines.map(([kind, text]) =>
          h("li.inline", {}, h("span.muted", {}, kind), h("span.text", { dir: "auto" }, text)))),
        total > lines.length && note(`And ${number(total - lines.length)} more.`));
    }),
    unread.length > 0 && h("p.note.warning", {}, `More may go than is listed: ${unread.join(" and ")} cannot be read now.`),
    erased && inTheLog(erased),
  ];
}

function inTheLog({ events, queries, forks }) {
  return h("section.changes", { "aria-label": "In the log" },
    h("h3", {}, "In the log"),
    note(
      `${count(events, "event")} will be destroyed`,
      queries > 0 && `, and the records of ${count(queries, "query")} emptied`,
      forks > 0 && `. So will the copies in ${count(forks, "fork")}, but not what was edited, pinned or saved there`,
      ". Backups and exports stay. So do other memories that repeat the same words, deleted ones too: the Timeline's filter finds them."));
}
