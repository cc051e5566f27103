// Filling a part of a view from the server, and trying again while that is out of reach.

import { fill, h } from "./dom.js";
import { here, link } from "./links.js";
import { failure, loading, note } from "./parts.js";
import { findRow, returnToRow } from "./place.js";

export const RETRY_MS = 2000;

/**
 * Gives a function that loads new content into `element`. A later call overrules an earlier.
 * A `quiet` load is one that nobody asked for: it shows only if it brings something new.
 */
export function loader(element, signal) {
  let pending, shown;
  return async function run(load, quiet = false) {
    pending?.abort();
    const mine = (pending = new AbortController());
    const wanted = AbortSignal.any([signal, mine.signal]);
    if (!quiet) element.setAttribute("aria-busy", "true");
    const content = await load(wanted).catch((error) => {
      if (error.passing) setTimeout(() => signal.aborted || (pending ?? shown) !== mine || run(load, true), RETRY_MS);
      return trouble(error);
    });
    if (wanted.aborted) return;
    const wasBusy = element.hasAttribute("aria-busy");
    element.removeAttribute("aria-busy");
    const next = fill(element.cloneNode(), content);
    if (!wasBusy && next.isEqualNode(element)) return;
    shown?.abort();
    [shown, pending] = [mine, null];
    const focused = element.contains(document.activeElement) && document.activeElement.dataset.row;
    fill(element, [...next.childNodes]);
    if (focused) findRow(focused, element)?.focus({ preventScroll: true });
    returnToRow();
  };
}

/** A part that loads by itself, so that it holds up no other. */
export function later(load, signal, waiting) {
  const part = h("div", {}, loading(waiting));
  loader(part, signal)(load, true);
  return part;
}

export function trouble(error) {
  if (error.name === "ConfigError") return note(error.message);
  const at = error.name === "SpaceParked" && error.message.match(/position (\d+)/)?.[1];
  return failure(error,
    at && [" ", h("a", { href: link("event", { space: here().params.space, at }) }, `Open event #${at}`), "."],
    error.passing && " This page keeps trying.");
}
