// Calls to the server. The key stays in this tab, and never enters an address.

import { queryString } from "./links.js";

const KEY = "mnemolog.key";

export const apiKey = {
  get: () => sessionStorage.getItem(KEY),
  set: (key) => sessionStorage.setItem(KEY, key),
  forget: () => sessionStorage.removeItem(KEY),
};

// The errors, beside an outage, after which the same call may yet succeed.
const PASSING = ["TooManyRequests", "SpaceParked"];

export async function get(path, params = {}, signal) {
  return read(await call(path, params, { signal }), "json");
}

export async function post(path, params, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return read(await call(path, params, { method: "POST", body: JSON.stringify(body), headers, signal }), "json");
}

export async function getFile(path, params) {
  return read(await call(path, params, {}), "blob");
}

export async function getStream(path, params, signal) {
  return (await call(path, params, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
}

export const pause = (delay) => new Promise((resolve) => setTimeout(resolve, delay));

/** Runs `work` again and again while the tab is in view, until the signal aborts. */
export async function poll(work, signal, delay = 2000) {
  while (true) {
    await pause(delay);
    if (signal.aborted) return;
    if (!document.hidden) await work();
  }
}

async function call(path, params, options) {
  const headers = { ...options.headers };
  if (apiKey.get()) headers.Authorization = `Bearer ${apiKey.get()}`;
  const response = await fetch(`v1/${path}${queryString(params)}`, { ...options, headers }).catch(unanswered);
  if (response.ok) return response;
  const { status } = response;
  const { error: name, message } = await response.json().catch(() => ({}));
  const error = new Error(message ?? `The server answered ${status}.`);
  throw Object.assign(error, { name, status, passing: status > 500 || PASSING.includes(name) });
}

const read = (response, as) => response[as]().catch(unanswered);

function unanswered(error) {
  if (error.name === "AbortError") throw error;
  throw Object.assign(new Error("The server does not answer. Is `mnemolog serve` still running?"), { passing: true });
}
