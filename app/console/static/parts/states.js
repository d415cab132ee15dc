// What stands in for content that is absent, doubtful, on its way or refused.

import { fill, h } from "../dom.js";
import { plain } from "../plain.js";
import { details } from "./layout.js";

const NAMED_REPEATS = 6;

export const empty = (...text) => h("p", { class: "empty" }, text);

/** Warnings repeat each other where they say one thing of several columns, and one remedy can mend them all. */
function kindOf(notice) {
  const { code, column, remedy } = notice;
  if (!code || !column) return notice.message;
  return JSON.stringify([code, remedy?.set.types?.split?.(":").at(-1) ?? remedy]);
}

function asOne([first, ...others]) {
  if (typeof first.remedy?.set.types !== "string") return first;
  const types = [first, ...others].map(({ remedy }) => remedy.set.types).join(",");
  return { ...first, remedy: { ...first.remedy, set: { types } } };
}

function repeats(others) {
  const names = others.slice(0, NAMED_REPEATS).map(({ column }) => column);
  const rest = others.length - names.length;
  return details(
    `The same for ${names.join(", ")}${rest ? ` and ${rest} more` : ""}`,
    others.map(({ message }) => h("p", {}, plain(message))),
  );
}

/** `action` gives the button for a warning, if it has one. */
export function warnings(items, action = () => null) {
  const distinct = [...new Map(items.map((one) => [one.message, one])).values()];
  const item = (alike) =>
    h(
      "li",
      {},
      h("p", {}, plain(alike[0].message)),
      alike.length > 1 && repeats(alike.slice(1)),
      action(asOne(alike)),
    );
  const kinds = [...Map.groupBy(distinct, kindOf).values()];
  return items.length > 0 && h("ul", { class: "warnings", "aria-label": "Warnings" }, kinds.map(item));
}

/** A request's faults go by the labels of its form, whose controls are named as its fields are. */
function complaints({ faults }) {
  const labelOf = (name) => document.getElementsByName(name)[0]?.closest(".field")?.firstChild.textContent;
  const said = faults.map(({ column, message }) => {
    const label = column?.split(".").reverse().map(labelOf).find(Boolean) ?? "One of the choices";
    return [label, plain(message).replace(/^(?:(?:Field|Parameter) "[^"]*"|The body)/, "")];
  });
  // A field that takes a number or a word has a fault for each.
  return [...Map.groupBy(said, ([label]) => label)].map(([label, [[, complaint]]]) => label + complaint);
}

/** `action` gives the button for the refusal's remedy. */
export const failure = (error, retry, action) =>
  h(
    "div",
    { class: "failure", role: "alert" },
    (error.code === "invalid_request" && error.faults?.length
      ? complaints(error)
      : [plain(error.message)]
    ).map((text) => h("p", {}, text)),
    error.remedy && action?.(error),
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
