// The bar at the top: where you are, the views of a space, and the theme.

import { apiKey } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { showHelp } from "./keyboard.js";
import { link, redraw } from "./links.js";

const THEME = "mnemolog.theme";
const TABS = {
  memories: "Memories", timeline: "Timeline", search: "Search", try: "Try", tiers: "Tiers", graph: "Graph", health: "Health",
};
const UNDER = {
  memory: "memories", fact: "memories", entry: "memories", conversation: "memories", forks: "memories",
  event: "timeline", query: "timeline", diff: "tiers",
};

export function drawShell(view, space) {
  const current = UNDER[view] ?? view;
  const tab = (name, label, key, params) =>
    h("a", { href: link(name, params), "data-key": key, "aria-current": name === current && "page" }, icon(name), label);
  const tabs = Object.entries(TABS).map(([name, label], index) =>
    (space || name === "health") && tab(name, label, index + 1, { space }));
  fill(document.getElementById("top"),
    h("div.where", {},
      h("a.brand", { href: link("spaces"), "data-key": 0, title: "All spaces" },
        h("img", { src: "inspector/icon.svg", alt: "" }), "mnemolog"),
      space && [h("span.muted", {}, "/"), h("a.space.clip", { href: link("spaces"), title: "Choose another space" }, space)]),
    h("nav", { "aria-label": "Views" }, !space && tab("spaces", "Spaces"), tabs),
    h("div.tools", {},
      apiKey.get() && h("button.plain", { onclick: signOut }, "Forget key"),
      h("button.plain", { onclick: switchTheme, "aria-label": "Switch theme", title: "Light or dark" }, icon("theme")),
      h("button.plain", { onclick: showHelp, "aria-label": "Keyboard", title: "Keyboard shortcuts (?)" }, icon("keyboard"))));
}

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  applyTheme();
}

function signOut() {
  apiKey.forget();
  fill(document.getElementById("notices"));
  redraw();
}
