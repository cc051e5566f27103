// Keys that work on every page.

import { h } from "./dom.js";
import { fields } from "./parts.js";

const HELP = {
  "1 – 7": "Memories, Timeline, Search, Try, Tiers, Graph, Health",
  "0": "All spaces",
  "/": "The search box or filter",
  "j, k": "The next or previous item. Enter opens it",
  "←, →": "Move a slider",
  "Ctrl + Enter": "Send what is in a text box",
  "Esc": "Leave a field, or close a dialog",
  "?": "This list",
};

export function showHelp() {
  const dialog = h("dialog.narrow", { "aria-label": "Keyboard", onclose: () => dialog.remove() },
    h("header", {}, h("h2", {}, "Keyboard")),
    h("div.content", {}, fields(HELP)),
    h("footer", {}, h("button", { onclick: () => dialog.close() }, "Close")));
  document.body.append(dialog);
  dialog.showModal();
}

export function onKey(event) {
  const { key, target } = event;
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) target.form?.querySelector("[type=submit]").click();
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (target.matches("input:not([type=range], [type=checkbox]), select, textarea")) {
    if (key !== "Escape") return;
    document.getElementById("view").focus();
  } else if (/^[0-7]$/.test(key)) {
    document.querySelector(`[data-key="${key}"]`)?.click();
  } else if (key === "/") {
    const box = document.querySelector("input[type=search], textarea");
    if (box) box.focus();
    else document.querySelector('[data-key="3"]')?.click();
  } else if (key === "j" || key === "k") {
    const items = [...document.querySelectorAll("[data-step]")];
    items[items.indexOf(document.activeElement) + (key === "j" ? 1 : -1)]?.focus();
  } else if (key === "?") {
    showHelp();
  } else {
    return;
  }
  event.preventDefault();
}
