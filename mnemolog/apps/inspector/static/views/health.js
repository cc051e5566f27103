// How far each tier has got, what stands in its way, and what models have cost.

import { get, poll, post } from "../api.js";
import { fill, h } from "../dom.js";
import { TIERS, bytes, count, duration, number, percent, words } from "../format.js";
import { link } from "../links.js";
import { badge, card, empty, failure, fields, heading, note, notify, table } from "../parts.js";
import { action, lacksEverywhere, whyNot } from "../rights.js";

// The kinds of state that are worth counting. The rest are bookkeeping.
const HOLDINGS = {
  conversation: "conversation", message: "message", task: "task", record: "record", summary: "summary",
  entity: "entity", relationship: "relationship", document: "record", passages: "record",
};

export async function health(_, signal) {
  let shown;
  const body = h("div");
  async function refresh() {
    const status = await get("status", {}, signal);
    // Drawing it again would take the focus away.
    if (JSON.stringify(status) !== shown) fill(body, report(status));
    shown = JSON.stringify(status);
  }
  try {
    await refresh();
  } catch (error) {
    if (error.status !== 403) throw error;
    return h("div.card", {}, empty("health", "Health covers the whole memory", "So it needs a key for all spaces:",
      "mnemolog keys create --all-spaces --role read"));
  }
  poll(() => refresh().catch((error) => {
    shown = null;
    fill(body, failure(error));
  }), signal, 3000);
  return [heading("Health", "The whole memory. Lag is in log positions."), body];
}

function report({ profile, heads, projections, enrichers, cluster, reads, short_term, working }) {
  const [tiers, makers] = [projections, enrichers].map(Object.values);
  const parked = tiers.flatMap((tier) => tier.parked);
  const head = sum(heads);
  const lag = Math.max(0, ...tiers.map((tier) => tier.lag ?? 0));
  const unread = tiers.some((tier) => tier.lag === null);
  return [
    h("div.stats", {},
      stat("Log positions", number(head), `${profile}, ${count(heads.length, "partition")}`),
      stat("Largest lag", unread ? "Unknown" : number(lag),
        unread ? "A store does not answer" : lag ? "A tier is behind" : "Every tier is up to date", unread ? "bad" : lag ? "warn" : null),
      stat("Parked spaces", number(new Set(parked.map((one) => one.space)).size),
        parked.length ? "Their reads fail" : "None is stopped", parked.length ? "bad" : null),
      stat("Model tokens", number(sum(makers.map((maker) => maker.usage.total_tokens))),
        `${number(sum(makers.map((maker) => maker.tokens_today)))} today`)),
    parked.length > 0 && parkedSpaces(parked),
    card("Projections", null, table(["Name", "State", "Lag", "Generation", "Holds"], tiers.map((tier) => [
      named(tier), state(tier), lagOf(tier),
      [tier.generation ?? "–", tier.rebuild_lag !== null && rebuilding(head, tier.rebuild_lag)],
      h("span.muted", {}, holdings(tier.counts, { short_term, working }[tier.name])),
    ]))),
    reads?.count > 0 && h("div.halves", {}, latencies(reads), card("Caches and expiry", null, fields({
      "Result cache": share(reads.cache_hit_rate, "of lookups hit"),
      "Short-term tier": share(reads.short_term_hit_rate, "of reads found their conversation"),
      "Embedding a query": reads.embedding_ms === null ? null : `${duration(reads.embedding_ms)} on average`,
      "Conversations expire": short_term?.conversations ? expiries(short_term.expiring) : null,
      "A task lasts": working?.tasks ? `${duration(1000 * working.mean_seconds)} on average` : null,
    }))),
    card("Enrichers and token usage", null, makers.length
      ? table(["Name", "State", "Lag", "Calls", "Prompt", "Cached", "Completion", "Unusable"], makers.map((maker) => [
        named(maker), state(maker), lagOf(maker),
        ...["successful_requests", "prompt_tokens", "cached_prompt_tokens", "completion_tokens"].map((name) => number(maker.usage[name])),
        tally(maker.problems),
      ]))
      : note("Facts and summaries are turned off.")),
    cluster && card("Workers", `History lag ${cluster.history_lag ?? "unknown"} · ${count(cluster.malformed_count, "malformed record")}`,
      cluster.errors.map((message) => failure({ message })),
      table(["Worker", "Processes"], Object.entries(cluster.workers).map(([name, size]) => [name, size || badge("none", "bad")]))),
  ];
}

function latencies({ count: total, latency, failed, degraded }) {
  return card(`The latest ${count(total, "read")}`,
    [failed > 0 && badge(`${failed} failed`, "bad"), " ", degraded > 0 && badge(`${degraded} without a model`, "warn")],
    table(["Of", "Reads", "Median", "95th percentile"], Object.entries(latency).map(([tier, each]) =>
      [TIERS[tier] ?? (tier === "all" ? "Contexts" : words(tier)), each.reads, duration(each.median_ms), duration(each.p95_ms)])));
}

function holdings(counts, figures) {
  const held = Object.entries(HOLDINGS).filter(([kind]) => counts[kind]).map(([kind, noun]) => count(counts[kind], noun));
  return [...held, figures?.bytes && bytes(figures.bytes)].filter(Boolean).join(" · ") || "–";
}

function expiries(expiring) {
  return Object.entries(expiring).filter(([, size]) => size > 0)
    .map(([within, size]) => `${number(size)} ${within === "later" ? within : `within ${within}`}`).join(" · ");
}

function parkedSpaces(parked) {
  async function onclick({ target }) {
    target.disabled = true;
    notify(await post("parked/retry", {}).then(
      ({ items }) => (items.length ? `Still parked: ${count(new Set(items.map((one) => one.space)).size, "space")}.` : "No space is parked now."),
      (error) => error.message));
    target.disabled = false;
  }
  const retry = action("Try them again", lacksEverywhere("admin"), onclick);
  return card("Parked spaces", retry, whyNot([retry]),
    table(["Space", "Projection", "Stopped at", "Why"], parked.map(({ space, projection, position, reason }) => [
      space, projection, h("a", { href: link("event", { space, at: position }) }, `event #${position}`), reason,
    ])));
}

function state({ error, lag, parked }) {
  if (error) return [badge("failing", "bad"), h("div.muted", {}, error)];
  if (parked?.length) return badge(`${parked.length} parked`, "bad");
  return lag === 0 ? badge("up to date", "good") : badge(lag ? "behind" : "unknown", "warn");
}

function rebuilding(head, lag) {
  const done = Math.max(0, head - lag);
  return h("div", {}, h("progress", { max: head, value: done, "aria-label": "Rebuild" }),
    ` rebuilding, ${Math.floor((100 * done) / (head || 1))}%`);
}

const sum = (values) => values.reduce((a, b) => a + b, 0);
const share = (rate, what) => (rate === null ? null : `${percent(rate)} ${what}`);
const lagOf = ({ lag, delay }) => (lag === null ? "–" : [number(lag), delay > 0 && h("span.muted", {}, ` · ${duration(1000 * delay)} old`)]);
const named = ({ name, model }) => [h("b", {}, name), model && h("div.muted.clip", { title: model }, model)];
const tally = (counts) => Object.entries(counts).map(([name, size]) => `${words(name)} ${number(size)}`).join(" · ") || "–";
const stat = (label, value, detail, tone) =>
  h("div.card.stat", {}, h("span.muted", {}, label), h("b", { class: tone }, value), h("span.muted", {}, detail));
