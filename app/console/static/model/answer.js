// One prediction, with its chances and its reasons.

import { shareBars, signedBars } from "../charts/bars.js";
import { breakable } from "../charts/names.js";
import { h } from "../dom.js";
import { muted } from "../parts/layout.js";
import { warnings } from "../parts/states.js";
import { number, percent, quoted } from "../words.js";
import { inColourOrder } from "./classes.js";

const MOST_CLASSES = 5;

const predicted = (model, { prediction }) =>
  model.task === "regression" ? number(prediction, 4) : String(prediction);

/** `least` and `most` bound the target in training, and are null where that is not known. */
function beyond({ prediction }, { least, most }) {
  // An exact fit may pass an end by rounding alone.
  const passes = (excess, end) => end !== null && excess > 1e-6 * Math.max(Math.abs(end), most - least);
  if (passes(least - prediction, least)) return { side: "below", end: least };
  return passes(prediction - most, most) && { side: "above", end: most };
}

/** One line, which stays in view on a phone. */
export function inShort(model, answered, seen) {
  const { prediction, probabilities, interval } = answered;
  const chance = probabilities && `${percent(probabilities[prediction])} chance`;
  const doubt = chance ?? interval?.map((end) => number(end, 4)).join(" to ");
  const far = beyond(answered, seen);
  return `Prediction: ${predicted(model, answered)}${doubt ? ` (${doubt})` : ""}${far ? `, ${far.side} anything that training saw` : ""}`;
}

export function answer(model, prediction, { meaning, bars, sides }, coverage, seen) {
  const { interval, probabilities, points, reasons } = prediction;
  const far = beyond(prediction, seen);

  return [
    h("div", {}, muted(model.target), h("p", { class: "prediction" }, breakable(predicted(model, prediction)))),
    far &&
      h(
        "p",
        { class: "caution" },
        `This is ${far.side} anything that training saw: ${model.target} was never ${far.side} ${number(far.end, 4)}. Do not take the figure as it stands.`,
        interval?.[0] === 0 && prediction.prediction < 0 && " The range below is that of a prediction of 0.",
      ),
    interval &&
      h(
        "p",
        {},
        `Between ${number(interval[0], 4)} and ${number(interval[1], 4)} in ${percent(coverage)} of such cases.`,
      ),
    probabilities && chances(model, probabilities),
    model.threshold !== null &&
      muted(`It says ${quoted(model.positive)} from a chance of ${percent(model.threshold)} on.`),
    points !== undefined && h("p", {}, h("strong", {}, `${number(points, 4)} points`)),
    reasons?.length > 0 && h("p", {}, `Points were lost most by: ${reasons.map(({ feature }) => feature).join(", ")}.`),
    bars.length > 0 && [h("div", {}, h("h3", {}, "Why"), muted(meaning)), signedBars(bars, sides)],
    // The form invites empty fields, so they need no warning.
    warnings(prediction.warnings.filter(({ code }) => code !== "missing_value")),
  ];
}

function chances(model, probabilities) {
  const labels = inColourOrder(model).map(String);
  // Two classes keep the colours that their sides have in the reasons.
  const colour = (label, rank) => (labels.length === 2 ? `c${labels.indexOf(label)}` : rank ? "faint" : "c0");
  return shareBars(
    Object.entries(probabilities)
      .sort(([, a], [, b]) => b - a)
      .slice(0, MOST_CLASSES)
      .map(([label, share], rank) => ({ label, share, text: percent(share), colour: colour(label, rank) })),
  );
}
