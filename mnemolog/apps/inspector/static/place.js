// The row that a list is at. It is in the address, so Back and a shared link return to it.
//
// A row has a `data-row` that names it and, in a list of pages, a `data-page` with its page's start.

import { settled } from "./dom.js";
import { here, link, remember } from "./links.js";

let expected;
let left;

/** The list of memories that was last left for one of its rows. */
export const lastList = (space) => link("memories", left?.space === space ? left : { space });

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
  if (!row) return;
  remember({ row: row.dataset.row, ...("page" in row.dataset && { start: row.dataset.page }) });
  if (here().view === "memories") left = here().params;
}

export function rememberScrolling(list, signal) {
  addEventListener("scroll", settled(() => {
    const rows = [...list.querySelectorAll("[data-row]")];
    if (scrollY > 0) rememberRow(rows.find((row) => row.getBoundingClientRect().bottom > innerHeight / 2));
    else remember({ row: null, start: rows[0]?.dataset.page });
  }, signal), { signal });
}
