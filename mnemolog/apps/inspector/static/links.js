// The address holds the whole view, as #/VIEW?PARAMETERS, so any page can be shared.

export function queryString(params) {
  const given = Object.entries(params)
    .flatMap(([name, value]) => [value].flat().map((each) => [name, each]))
    .filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export function link(view, params = {}) {
  return `#/${view}${queryString(params)}`;
}

export function here() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)(.*)$/s);
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

/** Changes the address, without drawing the view again or adding to the browser's history. */
export function remember(changes) {
  const { view, params } = here();
  history.replaceState(null, "", link(view, { ...params, ...changes }));
}

export function redraw() {
  dispatchEvent(new Event("hashchange"));
}
