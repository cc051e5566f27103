// Asking before a change: what it would do, and a button to do it.

import { fill, h } from "./dom.js";
import { failure, loading, notify } from "./parts.js";

/**
 * `preview()` gives the `content` to show, and whatever else `apply` should be passed. It is made
 * again if the space has moved meanwhile, and when one of the `inputs` that is `data-previewed` changes.
 */
export function ask({ title, advice, verb, style = "button.danger", inputs, preview, apply }) {
  const trouble = h("div");
  const content = h("div", {}, preview && loading("Working out what would change…"));
  const confirm = h(style, { type: "submit" }, verb);
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() },
    h("form", { onsubmit, oninput: ({ target }) => "previewed" in target.dataset && look(target.type !== "checkbox") },
      h("header", {}, h("h2", {}, title), h("p.muted", {}, advice)),
      h("div.content", {}, inputs && h("div.inputs", {}, inputs), trouble, content),
      h("footer", {}, h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Cancel"), confirm)));
  document.body.append(dialog);
  dialog.showModal();
  let seen, latest;
  look();

  async function look(isTyping = false) {
    if (!preview) return;
    confirm.disabled ||= !isTyping;
    content.setAttribute("aria-busy", "true");
    const mine = (latest = preview().catch((error) => ({ content: failure(error), failed: true })));
    const found = await mine;
    if (mine !== latest) return;
    seen = found;
    content.removeAttribute("aria-busy");
    fill(content, seen.content);
    confirm.disabled = Boolean(seen.failed);
  }

  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    latest = null;
    content.removeAttribute("aria-busy");
    fill(trouble, loading("Applying…"));
    try {
      await apply(seen);
      dialog.close();
    } catch (error) {
      if (!dialog.open) return notify(error.message);
      const hasMoved = error.name === "SpaceMoved";
      fill(trouble, failure(hasMoved ? { message: "The space has changed since that preview, so nothing was done. Here is a new one." } : error));
      dialog.querySelector("[autofocus]").focus();
      if (hasMoved) look();
      else confirm.disabled = false;
    }
  }
}

export const labelled = (label, input) =>
  (input.type === "checkbox" ? h("label.choice", {}, input, label) : h("label.field", {}, h("span", {}, label), input));
