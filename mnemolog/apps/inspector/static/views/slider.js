// A slider over a space's writes, from the empty space to now.

import { fill, h } from "../dom.js";
import { moment } from "../format.js";

/** `stops` are [position, time, isUndo]. A position of null is now. `onmove` gets each new position. */
export function slider(label, stops, position, onmove) {
  let positions;
  const share = (index) => `${(100 * index) / (positions.length - 1)}%`;
  const undos = h("div.undos", { title: "Rollbacks, reverts and erasures" });
  const reading = h("output");
  const input = h("input", {
    type: "range", min: 0, "aria-label": label,
    oninput: () => {
      set(positions[input.value]);
      onmove(positions[input.value]);
    },
  });
  function set(at) {
    position = at;
    const index = at === null ? positions.length - 1 : positions.findLastIndex((p) => p !== null && p <= at);
    const time = at && positions[index] === at ? ` · ${moment(stops[index - 1][1])}` : "";
    const text = at === null ? "Now" : at === 0 ? "The start" : `#${at}${time}`;
    input.value = index;
    input.setAttribute("aria-valuetext", text);
    input.style.setProperty("--reached", share(index));
    fill(reading, text);
  }
  function setStops(given) {
    stops = given;
    positions = [0, ...stops.map(([at]) => at), null];
    input.max = positions.length - 1;
    fill(undos, stops.map(([, , isUndo], index) => isUndo && h("i", { style: { left: share(index + 1) } })));
    set(position);
  }
  setStops(stops);
  return { element: h("div.slider", {}, h("span.muted", {}, label), reading, h("div.rail", {}, input, undos)), set, setStops };
}

/** A position from an address, or null for now. */
export function positionIn(text) {
  return /^\d+$/.test(text ?? "") ? Number(text) : null;
}
