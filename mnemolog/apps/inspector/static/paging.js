// A list that grows by a page at a time.

import { h } from "./dom.js";
import { loader } from "./loading.js";
import { loading } from "./parts.js";
import { rememberRow } from "./place.js";

/**
 * The lines from the cursor `start` on. The list has `ask(start, signal)` for a page, `draw(item)`,
 * `nothing()`, the `size` of a full page, and `more`: a button's label, or a link to the whole list.
 */
export async function linesFrom(list, start, signal, missing = list.size, isFirst = true) {
  const page = await list.ask(start, signal);
  const lines = page.items.flatMap((item) => list.draw(item)).filter(Boolean);
  const isWhole = typeof list.more === "string";
  if (isWhole) lines.forEach((line) => (line.dataset.page = start ?? ""));
  isFirst &&= !lines.length;
  if (!page.next) return isFirst ? list.nothing() : lines;

  const rest = h("div.rest");
  const goOn = (wanted) => loader(rest, signal)((inner) => linesFrom(list, page.next, inner, wanted, isFirst), true);
  async function onclick({ target }) {
    target.disabled = true;
    await goOn(list.size);
    const first = rest.querySelector("[data-row]");
    first?.focus({ preventScroll: true });
    rememberRow(first);
  }
  if (page.unfinished && page.items.length < missing) {
    rest.append(loading("Looking further back…"));
    goOn(missing - page.items.length);
  } else {
    rest.append(isWhole ? h("button.more", { "data-step": true, onclick }, list.more) : list.more(page));
  }
  return [...lines, rest];
}

/** Whether to load a list again would close pages that were opened, or start a long search afresh. */
export const hasGoneOn = (element) => Boolean(element.querySelector(".rest:not(:has(> .more))"));
