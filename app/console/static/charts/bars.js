// Labelled bars. They are HTML, so that long labels wrap and a screen reader gets the figures.

import { h } from "../dom.js";
import { signed } from "../words.js";
import { legend } from "./legend.js";

const width = (share) => `${100 * share}%`;

const line = ({ label, note, title }, marks, text, detail) =>
  h(
    "li",
    { title },
    h("span", { class: "label", title: label }, h("span", {}, label), note && h("small", {}, note)),
    h("span", { class: "track" }, marks),
    h("span", { class: "value" }, text, detail && h("small", {}, detail)),
  );

/** Each item is { label, share, text }, and may have a `note` and a `colour`. */
export const shareBars = (items) =>
  h(
    "ul",
    { class: "bars shares" },
    items.map((item) =>
      line(
        item,
        h("i", { class: `bar ${item.colour ?? "c0"}`, style: { width: width(item.share) } }),
        item.text,
      ),
    ),
  );

/** Each item is { label, value }, and may have an `interval`. `sides` name the two directions. */
export function signedBars(items, sides) {
  const ends = items.flatMap(({ value, interval }) => [value, ...(interval ?? [])]);
  const low = Math.min(0, ...ends);
  const range = Math.max(0, ...ends) - low || 1;
  const largest = Math.max(...items.map(({ value }) => Math.abs(value)));
  const written = (value) => signed(value, largest);
  const span = (kind, a, b) =>
    h("i", {
      class: kind,
      style: { left: width((Math.min(a, b) - low) / range), width: width(Math.abs(a - b) / range) },
    });
  const marks = ({ value, interval }) => [
    span(value < 0 ? "bar c1" : "bar c0", 0, value),
    span("zero", 0, 0),
    interval && span("interval", ...interval),
  ];
  return [
    legend(sides, ["c1", "c0"]),
    h(
      "ul",
      { class: "bars" },
      items.map((item) =>
        line(item, marks(item), written(item.value), item.interval?.map(written).join(" to ")),
      ),
    ),
  ];
}
