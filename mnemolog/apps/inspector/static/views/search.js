// Searches a space as an agent would, and shows why each hit ranks where it does.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count, day } from "../format.js";
import { hitList, keywordsOnly } from "../hits.js";
import { link, remember } from "../links.js";
import { loader } from "../loading.js";
import { badge, card, empty, heading, loading } from "../parts.js";

export async function search({ space, q }, signal) {
  const results = h("div", {}, loading());
  const load = loader(results, signal);
  const box = h("input", {
    type: "search", value: q, "aria-label": "Question", "data-focus": !q,
    placeholder: "Ask what your agent would ask",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    remember({ q: box.value });
    load((wanted) => answer(space, box.value, wanted));
  };
  load((wanted) => answer(space, q ?? "", wanted));
  return [
    heading("Search", "The search that your agent runs. From here it leaves no record."),
    h("form.toolbar", { role: "search", onsubmit }, box, h("button.primary", {}, "Search")),
    results,
  ];
}

async function answer(space, query, signal) {
  if (!query.trim()) {
    return h("div.card", {}, empty("search", "See what a question recalls, and why",
      "Each hit shows what every signal added to its score, and links to the event that wrote it."));
  }
  const { hits, degraded } = await get("inspector/search", { space, query }, signal);
  if (!hits.length) {
    return h("div.card", {}, empty("search", "No memory matches", ["Try other words, or ",
      h("a", { href: link("timeline", { space, text: query }) }, "look in the timeline"),
      ", which also has what was deleted or reverted."]));
  }
  return card(count(hits.length, "hit"), degraded ? keywordsOnly() : "From 0.60 up, a hit is likely to be related",
    hitList(hits.map((hit) => ({
      ...hit,
      href: link("event", { space, item: hit.id }),
      notes: [
        hit.source && badge(hit.source),
        [hit.message?.name ?? hit.message?.role ?? hit.kind, hit.conversation, day(hit.at)].filter(Boolean).join(" · "),
      ],
    }))));
}
