// All that a space holds, as a file for the person whom it is about.

import { getFile } from "./api.js";
import { ask, labelled } from "./dialog.js";
import { h } from "./dom.js";

const KEPT_MS = 60_000;

export function exportButton(space) {
  function onclick() {
    const [history, queries] = [0, 1].map(() => h("input", { type: "checkbox" }));
    ask({
      title: `Export “${space}”`,
      advice: "Every note, conversation, fact and profile entry, as JSON Lines.",
      verb: "Download",
      style: "button.primary",
      inputs: [
        labelled("With its history: what was deleted, replaced or undone", history),
        labelled("With the records of what was asked", queries),
      ],
      async apply() {
        const href = URL.createObjectURL(await getFile("export", { space, history: history.checked, queries: queries.checked }));
        h("a", { href, download: `${space}.jsonl` }).click();
        setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
      },
    });
  }
  return h("button", { onclick }, "Export");
}
