// Following a space through /v1/watch.

import { getStream, pause } from "./api.js";
import { fill, h } from "./dom.js";
import { redraw } from "./links.js";
import { RETRY_MS } from "./loading.js";

// A burst of events makes one change.
const GATHER_MS = 250;
const PATIENCE_MS = 1000;

/**
 * Calls `onchange` after any event, and after a gap in which one may have been missed.
 * Gives a light that says whether it is following. Read the space only once it has returned.
 */
export async function follow(space, signal, onchange) {
  const light = h("span.live.lost", { role: "status" }, "Connecting");
  const changed = inTurn(onchange, signal);
  let started;
  let isLate = false;

  function report(isLive) {
    fill(light, isLive ? "Live" : "Not connected, so this may be behind").classList.toggle("lost", !isLive);
    if (isLive && isLate) changed();
    started();
  }
  async function listen() {
    // A browser has few connections to a host, so a tab out of view gives its own up.
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    try {
      const stream = await getStream("watch", { space }, AbortSignal.any([signal, hidden.signal]));
      report(true);
      for (let part; !(part = await stream.read()).done; ) if (part.value.includes("data:")) changed();
    } finally {
      hidden.abort();
    }
  }
  async function keepListening() {
    while (!signal.aborted) {
      if (!document.hidden) await listen().catch(() => {});
      report(false);
      await pause(document.hidden ? GATHER_MS : RETRY_MS);
    }
  }
  await new Promise((resolve) => {
    started = resolve;
    setTimeout(resolve, PATIENCE_MS);
    keepListening();
  });
  isLate = true;
  return light;
}

/** For a view that is one answer: gives that `page` and the `light`, and draws it again if it changes. */
export async function followed(space, signal, load) {
  let shown;
  const light = await follow(space, signal, async () => {
    const dialog = document.querySelector("dialog");
    if (dialog) await new Promise((resolve) => dialog.addEventListener("close", resolve));
    const now = await load().catch((error) => (error.status === 404 ? null : shown));
    if (!signal.aborted && !document.querySelector("dialog") && JSON.stringify(now) !== JSON.stringify(shown)) redraw();
  });
  shown = await load();
  return { page: shown, light };
}

/** Gives a function that has `work` run once more, after any run that is under way. */
export function inTurn(work, signal) {
  let queue = Promise.resolve();
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    queue = queue.then(() => pause(GATHER_MS)).then(() => {
      isDue = false;
      return signal.aborted || work();
    }).catch(reportError);
  };
}
