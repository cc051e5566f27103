// Draws the view that the address names. A view is `async (params, signal) => content`.

import { fill, h } from "./dom.js";
import { onKey } from "./keyboard.js";
import { here, link } from "./links.js";
import { RETRY_MS, trouble } from "./loading.js";
import { empty, loading } from "./parts.js";
import { expectRow, rememberRow, returnToRow } from "./place.js";
import { loadRights } from "./rights.js";
import { applyTheme, drawShell } from "./shell.js";
import { conversation } from "./views/conversation.js";
import { diff } from "./views/diff.js";
import { event } from "./views/event.js";
import { forks } from "./views/forks.js";
import { graph } from "./views/graph.js";
import { health } from "./views/health.js";
import { askForKey } from "./views/key.js";
import { memories } from "./views/memories.js";
import { query } from "./views/query.js";
import { search } from "./views/search.js";
import { spaces } from "./views/spaces.js";
import { entry, fact, memory } from "./views/subject.js";
import { tiers } from "./views/tiers.js";
import { timeline } from "./views/timeline.js";
import { trial } from "./views/trial.js";

const VIEWS = {
  spaces, health, memories, memory, fact, entry, conversation, forks,
  timeline, event, query, search, try: trial, tiers, diff, graph,
};

const main = document.getElementById("view");
let leaving, space;

function draw() {
  const { view, params } = here();
  const known = Object.hasOwn(VIEWS, view) ? view : "memories";
  const name = params.space || known === "health" ? known : "spaces";
  document.title = [name[0].toUpperCase() + name.slice(1), params.space, "mnemolog"].filter(Boolean).join(" · ");
  document.querySelector("dialog")?.close();
  // Its Undo would change a space that is out of sight.
  if (space !== params.space) fill(document.getElementById("notices"));
  ({ space } = params);
  drawShell(name, space);
  fill(main, loading());
  scrollTo(0, 0);
  expectRow(params.row);
  show(VIEWS[name], params);
}

async function show(view, params) {
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const content = await loadRights(params.space, signal).then(() => view(params, signal)).catch((error) => {
    if (error.passing) setTimeout(() => signal.aborted || show(view, params), RETRY_MS);
    return refusal(error, params.space);
  });
  if (signal.aborted || (content.isEqualNode?.(main.firstChild) && content.matches(".alert"))) return;
  fill(main, content);
  (main.querySelector("[data-focus]") ?? main).focus({ preventScroll: true });
  returnToRow();
}

function refusal(error, space) {
  if (error.status === 401) return askForKey(error);
  if (error.status !== 404) return trouble(error);
  const to = (view, label) => h("a", { href: link(view, { space }) }, label);
  return h("div.card", {}, empty("search", "Not found",
    [error.message, " Go to ", to("memories", "the memories"), " or ", to("timeline", "the timeline"), "."]));
}

history.scrollRestoration = "manual";
applyTheme();
addEventListener("hashchange", draw);
addEventListener("keydown", onKey);
main.addEventListener("click", ({ target }) => rememberRow(target.closest("a[data-row]")));
draw();
