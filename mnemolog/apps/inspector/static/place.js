// The row that a list is at. It is in the address, so Back and a shared link return to it.
//
// A row has a `data-row` that names it and, in a list of pages, a `data-page` with its page's start.

import { settled } from "./dom.js";
import { remember } from "./links.js";

let expected;

export function expectRow(name) {
  expected = name;
}

export function findRow(name, within = document) {
  return [...within.querySelectorAll("[data-row]")].find((row) => row.dataset.row === name);
}

/** Call it whenever rows have been drawn. */
export function returnToRow() {
  const row = expected && findRow(expected);
  if (!row) return;
  expected = null;
  row.scrollIntoView({ block: "center" });
  row.focus({ preventScroll: true });
}

export function rememberRow(row) {
  if (row) remember({ row: row.dataset.row, ...("page" in row.dataset && { start: row.dataset.page }) });
}

export function rememberScrolling(list, signal) {
  addEventListener("scroll", settled(() => {
    const rows = [...list.querySelectorAll("[data-row]")];
    if (scrollY > 0) rememberRow(rows.find((row) => row.getBoundingClientRect().bottom > innerHeight / 2));
    else remember({ row: null, start: rows[0]?.dataset.page });
  }, signal), { signal });
}
