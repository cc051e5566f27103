// A conversation as it was said.

import { get } from "../api.js";
import { h } from "../dom.js";
import { clock, day } from "../format.js";
import { recordBadges, speaker } from "../held.js";
import { link } from "../links.js";
import { followed } from "../live.js";
import { eraseButton } from "../mend.js";
import { heading } from "../parts.js";
import { rememberScrolling } from "../place.js";
import { revertButton } from "../undo.js";

export async function conversation({ space, id, start, row }, signal) {
  const { page: { items, earlier, later }, light } =
    await followed(space, signal, () => get("inspector/transcript", { space, id, start, around: row }, signal));
  rememberScrolling(document.body, signal);
  const to = (start, label) => start && h("a.more", { href: link("conversation", { space, id, start }), "data-step": true }, label);
  return [
    heading(["Conversation ", h("span.muted", {}, id)], "Open a message to edit, pin, delete or erase it.",
      light,
      h("a.button", { href: link("try", { space, conversation: id }) }, "Try a message"),
      revertButton(space, "Revert it", { conversation: id }),
      eraseButton(space, { kind: "conversation", id })),
    h("section.card.chat", { "aria-label": "Messages" },
      to(earlier, "Earlier messages"),
      items.map((message, index) => [
        (index === 0 || day(message.at) !== day(items[index - 1].at)) && h("h2.day", {}, day(message.at)),
        turn(space, message, items[0].position),
      ]),
      to(later, "Later messages")),
  ];
}

function turn(space, message, start) {
  const side = message.kind !== "message" ? "aside" : message.role === "user" ? "own" : null;
  return h("a.turn", { href: link("memory", { space, id: message.id }), class: side, "data-step": true, "data-row": message.id, "data-page": start },
    h("span.notes", {}, h("b.clip", {}, speaker(message)), h("time", { datetime: message.at }, clock(message.at)), recordBadges(message)),
    h("span.said", { dir: "auto" }, message.text || "(no text)"));
}
