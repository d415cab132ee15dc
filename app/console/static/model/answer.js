// One prediction, with its chances and its reasons.

import { shareBars, signedBars } from "../charts/bars.js";
import { h } from "../dom.js";
import { muted, warnings } from "../parts.js";
import { number, percent, quoted } from "../words.js";
import { sidesOf } from "./weights.js";

const MOST_CLASSES = 5;
const MOST_REASONS = 12;

export const predicted = (model, { prediction }) =>
  model.task === "regression" ? number(prediction, 4) : String(prediction);

export function answer(model, prediction, row, coverage) {
  const { interval, probabilities, explanation } = prediction;
  const all = reasons(explanation, row);
  return [
    h("div", {}, muted(model.target), h("p", { class: "prediction" }, predicted(model, prediction))),
    interval &&
      h(
        "p",
        {},
        `Between ${number(interval[0], 4)} and ${number(interval[1], 4)} in ${percent(coverage)} of such cases.`,
      ),
    probabilities && chances(probabilities),
    h(
      "div",
      {},
      h("h3", {}, "Why"),
      muted(
        `A typical case scores ${number(explanation.base)}. These bring it to ${number(explanation.score)}.`,
      ),
    ),
    signedBars(shortened(all), sidesOf(model, model.positive ?? prediction.prediction)),
    warnings(prediction.warnings),
  ];
}

const chances = (probabilities) =>
  shareBars(
    Object.entries(probabilities)
      .sort(([, a], [, b]) => b - a)
      .slice(0, MOST_CLASSES)
      .map(([label, share], at) => ({ label, share, text: percent(share), faint: at > 0 })),
  );

function reasons({ contributions }, row) {
  return contributions
    .flatMap(({ feature, contribution, words }) => {
      if (!words?.length)
        return { label: feature, note: String(row[feature] ?? "not known"), value: contribution };
      const rest = words.reduce((left, word) => left - word.contribution, contribution);
      const listed = words.map((word) => ({
        label: quoted(word.word),
        note: contributions.length > 1 && feature,
        value: word.contribution,
      }));
      return Math.abs(rest) > 1e-6 ? [...listed, { label: `The rest of ${feature}`, value: rest }] : listed;
    })
    .sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
}

/** The smallest are merged, so that the bars still add up to the score. */
function shortened(all) {
  if (all.length <= MOST_REASONS) return all;
  const rest = all.slice(MOST_REASONS - 1);
  return [
    ...all.slice(0, MOST_REASONS - 1),
    { label: `${rest.length} others`, value: rest.reduce((sum, { value }) => sum + value, 0) },
  ];
}
