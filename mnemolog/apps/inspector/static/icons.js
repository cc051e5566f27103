// Line icons on a grid of 16, in the colour of the text around them.

import { svg } from "./dom.js";

const PATHS = {
  spaces: "M2.5 2.5h4.5v4.5H2.5zM9 2.5h4.5v4.5H9zM2.5 9h4.5v4.5H2.5zM9 9h4.5v4.5H9z",
  memories: "M8 2.2a2.7 2.7 0 1 0 0 5.4a2.7 2.7 0 0 0 0-5.4zM2.8 13.8c.3-2.7 2.3-4 5.2-4s4.9 1.3 5.2 4",
  try: "M5 3l8 5-8 5z",
  fork: "M4.5 2.5v11M11.5 2.5v2c0 3-7 2-7 6",
  timeline: "M6 3.5h7.5M6 8h7.5M6 12.5h7.5M2.5 3.5H3M2.5 8H3M2.5 12.5H3",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM10.3 10.3l3.2 3.2",
  tiers: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  graph: "M4 6.2a1.8 1.8 0 1 0 0 3.6a1.8 1.8 0 0 0 0-3.6zM12 2a1.8 1.8 0 1 0 0 3.6a1.8 1.8 0 0 0 0-3.6zM12 10.4a1.8 1.8 0 1 0 0 3.6a1.8 1.8 0 0 0 0-3.6zM5.6 7.2l4.8-2.6M5.6 8.8l4.8 2.6",
  health: "M1.5 8h3l2-5 3 10 2-5h3",
  message: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  note: "M3.5 2h6l3 3v9h-9zM6 8h4M6 11h4",
  task: "M2.5 2.5h11v11h-11zM5.5 8l2 2 3-4",
  decision: "M8 1.8l6.2 6.2-6.2 6.2L1.8 8z",
  undo: "M5.5 3L2.5 6l3 3M2.5 6h7a3.5 3.5 0 0 1 0 7H6",
  remove: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.7 9h6.6l.7-9",
  derived: "M8 2l1.5 4.5L14 8l-4.5 1.5L8 14l-1.5-4.5L2 8l4.5-1.5z",
  prompt: "M2 3h12v10H2zM4.8 6.3L6.8 8l-2 1.7M8.5 10h2.7",
  theme: "M8 2a6 6 0 1 0 6 7a4.5 4.5 0 0 1-6-7z",
  keyboard: "M1.5 4h13v8h-13zM5 9.7h6M4.3 6.7h.1M6.7 6.7h.1M9.2 6.7h.1M11.6 6.7h.1",
  previous: "M10 3.5L5.5 8l4.5 4.5",
  next: "M6 3.5L10.5 8 6 12.5",
};

export const icon = (name) => svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
