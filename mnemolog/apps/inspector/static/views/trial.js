// The prompt that a message would get, and what nearly made it in.

import { post } from "../api.js";
import { labelled } from "../dialog.js";
import { h } from "../dom.js";
import { keywordsOnly } from "../hits.js";
import { remember } from "../links.js";
import { loader } from "../loading.js";
import { card, empty, heading } from "../parts.js";
import { context } from "./answer.js";
import { messages } from "./prompt.js";

const BUDGET = 2000;

export async function trial({ space, message, conversation, system, budget = BUDGET }, signal) {
  const inputs = {
    message: h("textarea", { rows: 2, required: true, dir: "auto", "data-focus": !message, placeholder: "What the user might say" }, message),
    conversation: h("input", { value: conversation, placeholder: "A new one" }),
    system: h("input", { value: system, placeholder: "None", dir: "auto" }),
    budget: h("input", { type: "number", value: budget, min: 1, required: true }),
  };
  const result = h("div", {}, h("div.card", {}, empty("prompt", "See what the model would be sent",
    "The prompt, what was recalled for it and why, and the near misses.")));
  const load = loader(result, signal);

  function run() {
    const asked = Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value || null]));
    remember(asked);
    load(async (wanted) => {
      const { page, prompt } = await post("inspector/trial", { space }, { ...asked, budget: Number(asked.budget) }, wanted);
      const aside = page.query.degraded ? keywordsOnly() : "As it would be built now";
      return context(space, page, { prompt: card("The prompt", aside, messages(prompt)) });
    });
  }
  const onsubmit = (event) => {
    event.preventDefault();
    run();
  };
  if (message) run();
  return [
    heading("Try a message", "Nothing is saved or recorded, and no chat model is called."),
    h("form.card.inputs.trial", { onsubmit },
      labelled("Message", inputs.message),
      labelled("Conversation", inputs.conversation), labelled("System prompt", inputs.system), labelled("Budget in tokens", inputs.budget),
      h("button.primary", { type: "submit" }, "Build the prompt")),
    result,
  ];
}
