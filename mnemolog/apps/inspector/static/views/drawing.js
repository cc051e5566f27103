// A graph in SVG, which can be moved, zoomed, and walked by keyboard.

import { h, svg } from "../dom.js";
import { layOut } from "./layout.js";

// With more edges than this, only those of the chosen entity are labelled.
const LABELLED = 30;
const MARGIN = 85;
const LINE = 16;
// In a window narrower than this, the picture stands upright.
const NARROW = 600;
const MARKS = { ended: " (ended)", future: " (not yet)" };
const PANS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const radius = (node) => 8 + Math.min(10, 2.4 * Math.sqrt(node.degree));
const shortened = (text, most = 22) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

/** A name on one line or two, parted between words. */
function wrapped(name) {
  const end = name.length > LINE ? name.lastIndexOf(" ", LINE) : -1;
  return (end > 0 ? [name.slice(0, end), name.slice(end + 1)] : [name]).map((part) => shortened(part, LINE + 2));
}

/** `onselect` gets a node, or nothing when the choice is cleared. */
export function drawing(nodes, edges, onselect) {
  layOut(nodes, edges);
  if (innerWidth < NARROW) nodes.forEach((node) => ([node.x, node.y] = [node.y, node.x]));
  const types = [...new Set(nodes.map((node) => node.type))].sort();
  const colour = (type) => `series-${types.indexOf(type) % 10}`;
  const between = new Map();
  const lines = edges.map((edge) => {
    const pair = [edge.from.key, edge.to.key].sort().join();
    between.set(pair, (between.get(pair) ?? -1) + 1);
    return line(edge, between.get(pair));
  });
  let chosen;
  const dots = nodes.map((node) => dot(node, edges, colour(node.type), () => onselect(node === chosen ? undefined : node)));
  const canvas = svg("svg", { tabindex: 0, role: "group", "aria-label": "Knowledge graph", class: edges.length > LABELLED ? "crowded" : null },
    svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 12, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" },
      svg("path", { d: "M0 0L8 4L0 8z" })),
    lines, dots);
  const { zoom, fit } = movable(canvas, nodes);

  function highlight(node) {
    chosen = node;
    const own = edges.map((edge) => edge.from === node || edge.to === node);
    const near = new Set([node, ...edges.filter((_, index) => own[index]).flatMap(({ from, to }) => [from, to])]);
    lines.forEach((element, index) => {
      element.classList.toggle("near", own[index]);
      element.classList.toggle("far", Boolean(node) && !own[index]);
    });
    dots.forEach((element, index) => {
      element.classList.toggle("far", Boolean(node) && !near.has(nodes[index]));
      element.setAttribute("aria-pressed", nodes[index] === node);
    });
  }
  const element = h("div.card.picture", {}, canvas,
    h("div.zoom", {},
      h("button", { "aria-label": "Zoom in", onclick: () => zoom(0.8) }, "+"),
      h("button", { "aria-label": "Zoom out", onclick: () => zoom(1.25) }, "−"),
      h("button", { onclick: fit }, "Fit")),
    h("ul.legend", {}, types.map((type) => h("li", {}, h("i", { class: colour(type) }), shortened(type)))));
  return { element, highlight };
}

function dot(node, edges, colour, onclick) {
  // The name goes on the side that its edges leave free.
  const fall = edges.reduce((sum, { from, to }) => sum + (from === node ? to.y - node.y : to === node ? from.y - node.y : 0), 0);
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onclick();
  };
  return svg(`g.node.${colour}`, {
    transform: `translate(${node.x} ${node.y})`, class: node.past ? "past" : null,
    tabindex: 0, role: "button", "aria-label": node.name, onclick, onkeydown,
  },
    svg("title", {}, `${node.name} (${node.type})`),
    svg("circle", { r: radius(node) }),
    wrapped(node.name).map((part, row, rows) =>
      svg("text", { y: 14 * row + (fall > 10 ? 7 - radius(node) - 14 * rows.length : radius(node) + 16) }, part)));
}

/** `earlier` is how many edges already join the same pair. Each bends further out. */
function line({ from, to, label, past, fact }, earlier) {
  const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
  const [x, y] = [(to.x - from.x) / length, (to.y - from.y) / length];
  const bend = Math.ceil(earlier / 2) * (earlier % 2 ? 44 : -44) * (from.key < to.key ? 1 : -1);
  const middle = [(from.x + to.x) / 2, (from.y + to.y) / 2];
  const gap = radius(to);
  let d = `M${from.x} ${from.y}Q${middle[0] - y * bend} ${middle[1] + x * bend} ${to.x - x * gap} ${to.y - y * gap}`;
  let place = { x: middle[0] - (y * bend) / 2, y: middle[1] + (x * bend) / 2 };
  if (from === to) {
    const height = 60 + 24 * earlier;
    d = `M${from.x} ${from.y}c-50 -${height} 50 -${height} ${gap * 0.7} -${gap * 0.7}`;
    place = { x: from.x, y: from.y - height * 0.85 };
  }
  return svg("g.edge", { class: past ? "past" : null },
    svg("path", { d, "marker-end": "url(#arrow)" }), svg("text", place, shortened(label), past && MARKS[fact.validity]));
}

function movable(canvas, nodes) {
  let view;
  const look = (changes) => {
    view = { ...view, ...changes };
    canvas.setAttribute("viewBox", `${view.x - view.width / 2} ${view.y - view.height / 2} ${view.width} ${view.height}`);
    // Names and dots keep their size on screen, until they would cover one another.
    const grow = Math.max(view.width / canvas.clientWidth, view.height / canvas.clientHeight);
    canvas.style.setProperty("--grow", Math.min(1.7, Math.max(0.6, 0.9 * grow)));
    canvas.classList.toggle("distant", grow > 1.6);
  };
  const zoom = (factor) => look({ width: view.width * factor, height: view.height * factor });
  const fit = () => {
    const [[x, width], [y, height]] = ["x", "y"].map((axis) => {
      const values = nodes.map((node) => node[axis]);
      const [low, high] = [Math.min(...values), Math.max(...values)];
      return [(low + high) / 2, Math.max(440, high - low + 2 * MARGIN)];
    });
    look({ x, y, width, height });
  };
  canvas.addEventListener("pointermove", (event) => {
    const scale = canvas.getScreenCTM().a;
    if (event.buttons === 1) look({ x: view.x - event.movementX / scale, y: view.y - event.movementY / scale });
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(event.deltaY / 600));
  });
  canvas.addEventListener("keydown", (event) => {
    const pan = PANS[event.key];
    if (!pan) return;
    event.preventDefault();
    look({ x: view.x + (pan[0] * view.width) / 10, y: view.y + (pan[1] * view.height) / 10 });
  });
  fit();
  new ResizeObserver(() => look({})).observe(canvas);
  return { zoom, fit };
}
