// Calls to the server. The key stays in this tab, and never enters an address.

import { queryString } from "./links.js";

const KEY = "mnemolog.key";

export const apiKey = {
  get: () => sessionStorage.getItem(KEY),
  set: (key) => sessionStorage.setItem(KEY, key),
  forget: () => sessionStorage.removeItem(KEY),
};

export function get(path, params = {}, signal) {
  return call(path, params, { signal });
}

export function post(path, params, body) {
  const headers = { "Content-Type": "application/json" };
  return call(path, params, { method: "POST", body: JSON.stringify(body), headers });
}

/** Runs `work` again and again while the tab is in view, until the signal aborts. */
export async function poll(work, signal, delay = 2000) {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, delay));
    if (signal.aborted) return;
    if (!document.hidden) await work();
  }
}

async function call(path, params, options) {
  const headers = { ...options.headers };
  if (apiKey.get()) headers.Authorization = `Bearer ${apiKey.get()}`;
  let response;
  try {
    response = await fetch(`v1/${path}${queryString(params)}`, { ...options, headers });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error("The server does not answer. Is `mnemolog serve` still running?");
  }
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  const error = new Error(problem.message ?? `The server answered ${response.status}.`);
  throw Object.assign(error, { status: response.status });
}
