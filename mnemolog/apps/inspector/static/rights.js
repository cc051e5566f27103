// What the key may do. An action that it may not take is disabled, with the reason in view.

import { get } from "./api.js";
import { h } from "./dom.js";

const ROLES = ["read", "write", "admin"];

let rights = {};

export async function loadRights(space, signal) {
  rights = await get("inspector/rights", { space }, signal);
}

const short = (held, role) => ROLES.indexOf(held) < ROLES.indexOf(role);

// Each of these gives what the key lacks, or false.
export const lacks = (role) => short(rights.role, role) && `a key with the role ${role}, and this one has ${rights.role}`;
export const lacksEverywhere = (role) => short(rights.whole, role) && `a key with the role ${role} in all spaces`;
export const lacksForking = () => !rights.may_fork && "a key that may write to another space";

export function action(label, lacking, onclick, style = "button") {
  const reason = lacking && `This needs ${lacking}.`;
  return h(style, { onclick, disabled: Boolean(lacking), title: reason, "data-lacks": lacking }, label);
}

/** A line with the reasons for those of these actions that are disabled. */
export function whyNot(actions) {
  const disabled = actions.flat(Infinity).filter((each) => each?.dataset?.lacks);
  const sentences = [...Map.groupBy(disabled, (each) => each.dataset.lacks)].map(([lacking, buttons]) => {
    const names = [...new Set(buttons.map((button) => `“${button.textContent}”`))];
    return `${new Intl.ListFormat("en-GB").format(names)} ${names.length > 1 ? "need" : "needs"} ${lacking}.`;
  });
  return sentences.length > 0 && h("p.why", {}, sentences.join(" "));
}
