// What stands in for content that is absent, doubtful, on its way or refused.

import { fill, h } from "../dom.js";
import { quoted } from "../words.js";

export const empty = (...text) => h("p", { class: "empty" }, text);
// The service's own message for an identifier tells a program which fields of a request to set.
const inPlainWords = ({ code, column, message }) =>
  code === "identifier" ? `${quoted(column)} looks like an identifier, so it was left out.` : message;

export const warnings = (items, action = () => null) =>
  items.length > 0 &&
  h(
    "ul",
    { class: "warnings", "aria-label": "Warnings" },
    items.map((one) => h("li", {}, inPlainWords(one), " ", action(one))),
  );

export const failure = (error, retry) =>
  h(
    "div",
    { class: "failure", role: "alert" },
    h("p", {}, error.message),
    retry && h("button", { type: "button", onclick: retry }, "Try again"),
  );

export const loading = () => h("p", { class: "loading", role: "status" }, "Loading…");

/** Shows that it is loading, and then what `load` gives, or why it failed. */
export function eventually(load) {
  const place = h("div", { class: "stack" });
  async function attempt() {
    fill(place, loading());
    try {
      fill(place, await load());
    } catch (error) {
      fill(place, failure(error, attempt));
    }
  }
  attempt();
  return place;
}
