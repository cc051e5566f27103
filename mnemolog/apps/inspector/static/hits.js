// A memory that a read returned, with what each signal added to its score.

import { h } from "./dom.js";
import { signed, words } from "./format.js";
import { icon } from "./icons.js";
import { badge } from "./parts.js";

const MEANINGS = {
  meaning: "How close it is to the question in meaning",
  keywords: "Words shared with the question. Rare ones count most",
  nearby_meaning: "The turns around it are close in meaning",
  nearby_keywords: "The turns around it have words that it lacks",
  answer: "The turn before it asked about this",
  speaker: "The question names a speaker",
  date: "The question names its date",
  assistant: "An assistant mostly restates what it was told, unless the question asks what it said",
  supersedes: "It replaces a statement that matched the question",
  asking: "It ends in a question",
  echo: "It adds little to the turns before it",
  length: "A long turn touches on much in passing",
  chance: "What luck alone would score in this space",
  lasting: "It holds a lasting statement",
  change: "It tells of a change",
  thread: "The best match in its conversation is far below the best of all",
  cost: "It takes more or fewer tokens than usual",
  alike: "A better one differs from it only in its numbers",
  reranker: "The reranker's verdict",
};

/** Each hit has `text`, `href`, `signals`, `notes`, and a `score` or an `icon`. Their bars share one scale. */
export function hitList(hits) {
  const values = hits.flatMap((hit) => Object.values(hit.signals).map(Math.abs));
  const largest = Math.max(0.01, ...values);
  return h("ol.hits", {}, hits.map((hit) =>
    h("li.hit", {},
      hit.score == null
        ? h("span.score", {}, icon(hit.icon ?? "note"))
        : h("span.score.mono", { class: hit.score >= 0.6 ? "good" : null, title: "Score, from 0 to 1" }, hit.score.toFixed(2)),
      h("div", {},
        h("a.text", { href: hit.href, "data-step": true, dir: "auto" }, hit.text),
        h("div.notes", {}, hit.notes)),
      signals(hit.signals, largest))));
}

export const keywordsOnly = () => badge("without the embedder", "warn");

function signals(values, largest) {
  const shown = Object.entries(values).filter(([, value]) => Math.abs(value) >= 0.005);
  return shown.length > 0 && h("div.signals", {}, shown.sort((a, b) => b[1] - a[1]).map(([name, value]) =>
    h("div.signal", { title: MEANINGS[name] },
      h("span", {}, words(name)),
      h("span.track", {}, h("i", {
        class: value < 0 ? "against" : null,
        style: { width: `${(100 * Math.abs(value)) / largest}%` },
      })),
      h("span.mono", {}, signed(value)))));
}
