// The knowledge graph, and beside it each fact with its validity and its sources.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { count, words } from "../format.js";
import { period, validityBadge } from "../held.js";
import { link, redraw, remember } from "../links.js";
import { badge, card, empty, fields, heading, note } from "../parts.js";
import { drawing } from "./drawing.js";

const keyOf = (ref) => JSON.stringify(ref);

export async function graph({ space, around, type, selected, past, start }, signal) {
  const found = await get("inspector/graph", { space, around, type, start, past: past !== "hide" }, signal).catch((error) => {
    if (error.status !== 404) throw error;
    return { entities: [], relationships: [], facts: [] };
  });
  const { nodes, edges } = network(found);
  const page = (start, label) => start != null && h("a.button", { href: link("graph", { space, around, type, past, start }) }, label);

  const box = h("input", { type: "search", value: around, placeholder: "Centre on an entity, by name", "aria-label": "Entity" });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = link("graph", { space, around: box.value.trim(), past });
  };
  const onchange = (event) => {
    remember({ past: event.target.checked ? null : "hide", start: null });
    redraw();
  };
  const top = [
    heading("Graph", [count(nodes.length, "entity"), count(edges.length, "relationship"),
      (found.next ?? found.previous) != null && `The ${found.previous == null ? "" : "next "}nearest to “${nodes[0].name}”`].filter(Boolean).join(" · "),
      page(found.previous, "Nearer entities"), page(found.next, "More entities"),
      around && h("a.button", { href: link("graph", { space, past }) }, "Whole graph")),
    h("form.toolbar", { onsubmit }, box,
      h("label", {}, h("input", { type: "checkbox", checked: past !== "hide", onchange }), " Facts that do not hold now")),
  ];
  if (!nodes.length) {
    return [top, h("div.card", {}, around
      ? empty("search", "No entity has that name", "Give an id, a name or an alias, in full.")
      : empty("graph", "No entities or facts yet", "Facts are drawn from notes and from what users say, or you can state one:",
        'space.semantic.state_fact("Ada", "lives_in", "Lisbon")'))];
  }

  const panel = h("div.panel");
  const picture = drawing(nodes, edges, (node) => {
    remember({ selected: node?.key });
    select(node);
  });
  function select(node) {
    picture.highlight(node);
    fill(panel, details(space, past, node, edges));
  }
  select(nodes.find((node) => node.key === selected));
  return [top, h("div.explorer", {}, picture.element, panel)];
}

/** Each fact is an edge, and so is each relationship that no fact accounts for. */
function network({ entities, relationships, facts }) {
  const nodes = new Map(entities.map(({ ref, ...entity }) => [keyOf(ref), { key: keyOf(ref), type: ref[0], id: ref[1], ...entity }]));
  const between = (start, end, name) => ({ from: nodes.get(keyOf(start)), to: nodes.get(keyOf(end)), label: words(name).toLowerCase() });
  return {
    nodes: [...nodes.values()],
    edges: [
      ...facts.map((fact) => ({ ...between(fact.subject_ref, fact.object_ref, fact.predicate), fact, past: fact.validity !== "holds" })),
      ...relationships.map(({ start, end, type, properties }) => ({ ...between(start, end, type), properties })),
    ],
  };
}

function details(space, past, node, edges) {
  const own = edges.filter((edge) => !node || edge.from === node || edge.to === node);
  const centre = node && !node.past &&
    h("a", { href: link("graph", { space, around: node.id, type: node.type, selected: node.key, past }) }, "Centre on it");
  return card(node?.name ?? "Facts", node ? [badge(node.type), " ", centre] : "Choose an entity to narrow them",
    properties(node?.properties),
    own.length ? h("ul.list", {}, own.map((edge) => statement(space, edge))) : note("Nothing is related to it yet."));
}

function statement(space, { from, to, label, fact, properties: values }) {
  return h("li.fact", {},
    h("div", { dir: "auto", class: fact?.validity === "ended" ? "void" : null }, h("b", {}, from.name), ` ${label} `, h("b", {}, to.name)),
    fact && h("div.notes", {}, validityBadge(fact), period(fact)),
    fact?.sources.slice(-1).map((source) =>
      h("a.source", { href: link("fact", { space, id: fact.id }), "data-step": true },
        source.quote ? `“${source.quote}”` : "Stated directly", source.model && ` (read by ${source.model})`)),
    fact?.times_said > 1 && h("span.muted", {}, `Said ${count(fact.times_said, "time")}`),
    properties(values));
}

function properties(values) {
  const shown = Object.entries(values ?? {}).map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  return shown.length > 0 && fields(Object.fromEntries(shown));
}
