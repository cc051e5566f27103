// What differs in each tier between two points.

import { get } from "../api.js";
import { changeList } from "../changes.js";
import { h, settled } from "../dom.js";
import { link, remember } from "../links.js";
import { loader } from "../loading.js";
import { heading, loading } from "../parts.js";
import { positionIn, slider } from "./slider.js";

export async function diff(params, signal) {
  const { space } = params;
  const stops = await get("inspector/stops", { space }, signal);
  const points = { start: positionIn(params.start) ?? stops.at(-2)?.[0] ?? 0, end: positionIn(params.end) };
  const list = h("section.card", { "aria-label": "Changes" }, loading());
  const load = loader(list, signal);
  const soon = settled(show, signal, 120);
  const point = (label, name) => slider(label, stops, points[name], (to) => {
    points[name] = to;
    soon();
  }).element;

  function show() {
    const range = { ...points, start: points.start ?? stops.at(-1)?.[0] ?? 0 };
    remember(range);
    load(async (wanted) => {
      const { changes, totals } = await get("inspector/diff", { space, ...range }, wanted);
      return changeList(changes, totals);
    });
  }
  show();
  return [
    heading("Compare", "What differs between two points. Open a change to see its fields.",
      h("a.button", { href: link("tiers", { space }) }, "Back to the tiers")),
    h("div.card.padded", {}, point("From", "start"), point("To", "end")),
    list,
  ];
}
