// Labelled bars. They are HTML, so that long labels wrap and a screen reader gets the figures.

import { h } from "../dom.js";
import { signed } from "../words.js";
import { legend } from "./legend.js";
import { breakable } from "./names.js";

const FURTHEST = 1.5;

const width = (share) => `${100 * share}%`;

const line = ({ label, note, title }, marks, text, ...details) =>
  h(
    "li",
    { title },
    h("span", { class: "label", title: label }, breakable(label), note && h("small", {}, note)),
    h("span", { class: "track" }, marks),
    h("span", { class: "value" }, text, details.map((detail) => detail && h("small", {}, detail))),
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

/**
 * Each item is { label, value }, and may have an `interval`, a `remark`, and a `text` in place of its value.
 * `sides` name the two directions, for a legend. The scale fits `all`.
 */
export function signedBars(items, sides, all = items) {
  const largest = Math.max(...all.map(({ value }) => Math.abs(value)));
  // One very wide interval would shrink every bar, so its line is cut.
  const cut = (end) => Math.max(-FURTHEST * largest, Math.min(FURTHEST * largest, end));
  const ends = all.flatMap(({ value, interval }) => [value, ...(interval ?? []).map(cut)]);
  const low = Math.min(0, ...ends);
  const range = Math.max(0, ...ends) - low || 1;
  const written = (value) => signed(value, largest);
  const span = (kind, a, b) =>
    h("i", {
      class: kind,
      style: { left: width((Math.min(a, b) - low) / range), width: width(Math.abs(a - b) / range) },
    });
  const marks = ({ value, interval }) => [
    span(value < 0 ? "bar c1" : "bar c0", 0, value),
    span("zero", 0, 0),
    interval && span("interval", ...interval.map(cut)),
  ];
  return [
    sides && legend(sides, ["c1", "c0"]),
    h(
      "ul",
      { class: "bars" },
      items.map((item) =>
        line(item, marks(item), item.text || written(item.value), item.interval?.map(written).join(" to "), item.remark),
      ),
    ),
  ];
}
