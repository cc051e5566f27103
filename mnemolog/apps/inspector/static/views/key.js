// Asks for an API key. The address is kept, so a shared link opens once there is one.

import { apiKey } from "../api.js";
import { h } from "../dom.js";
import { redraw } from "../links.js";
import { failure } from "../parts.js";

export function askForKey(error) {
  const refused = apiKey.get() !== null;
  const input = h("input", {
    type: "password", "aria-label": "API key", placeholder: "mnk_…", autocomplete: "off",
    required: true, pattern: "\\s*[!-~]+\\s*", "data-focus": true,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    apiKey.set(input.value.trim());
    redraw();
  };
  return h("form.card.empty.key", { onsubmit },
    h("h1", {}, "This memory needs a key"),
    h("p", {}, "It is kept in this tab until you close it. To make one:"),
    h("pre", {}, "mnemolog keys create --all-spaces"),
    refused && failure(error),
    h("div.toolbar", {}, input, h("button.primary", {}, "Open")));
}
