// Ways to keep a long or heavy part of a page until it is asked for.

import { fill, h } from "../dom.js";
import { button } from "../parts/controls.js";
import { eventually } from "../parts/states.js";
import { count } from "../words.js";

/** Draws the first so many items, with a button for all. */
export function firstThenAll(items, first, draw, noun) {
  const invitation = `Show all ${noun ? count(items.length, noun) : items.length}`;
  const more = button(invitation, () => fill(place, draw(items)));
  const place = h("div", { class: "stack" }, draw(items.slice(0, first)), items.length > first && h("div", {}, more));
  return place;
}

/** Loads its content when it is first opened. */
export function onDemand(summary, load) {
  const element = h("details", {}, h("summary", {}, summary));
  element.addEventListener("toggle", () => element.append(eventually(load)), { once: true });
  return element;
}
