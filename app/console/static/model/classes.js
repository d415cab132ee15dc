// How a model's classes are named, coloured and chosen among.

import { fill, h } from "../dom.js";
import { field, select } from "../parts/controls.js";
import { quoted } from "../words.js";

/** Of two classes the positive one comes first, so that it has the first colour in every picture. */
export const inColourOrder = ({ classes, positive }) =>
  positive === classes[1] ? classes.toReversed() : classes;

/** What a negative and a positive part of the score mean. */
export function sidesOf(model, label = model.positive) {
  if (model.task === "regression") return [`Lower ${model.target}`, `Higher ${model.target}`];
  const other =
    model.classes.length === 2
      ? `Towards ${quoted(model.classes.find((one) => one !== label))}`
      : "Away from it";
  return [other, `Towards ${quoted(label)}`];
}

/** Past two classes each has its own terms, and the reader picks one. */
export function byClass(model, terms, draw) {
  const classes = [...new Set([...(model.classes ?? []), ...terms.map((term) => term.class)])].filter((label) =>
    terms.some((term) => term.class === label),
  );
  if (classes.length === 1) return draw(terms, sidesOf(model, classes[0] ?? model.positive));
  const place = h("div", { class: "stack" });
  const show = (label) =>
    fill(
      place,
      draw(
        terms.filter((term) => term.class === label),
        sidesOf(model, label),
      ),
    );
  const picker = select(classes, classes[0], {
    onchange: () => show(classes[picker.selectedIndex]),
  });
  show(classes[0]);
  return [h("div", { class: "fields" }, field("For the class", picker)), place];
}
