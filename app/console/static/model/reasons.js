// The reasons for one prediction, as bars with a sentence on what they measure.

import { number, quoted } from "../words.js";
import { sidesOf } from "./classes.js";

const MOST_REASONS = 12;

export function reasonsFor(model, { prediction, explanation }, row) {
  const parts = partsOf(explanation, row);
  const sides = sidesOf(model, model.positive ?? prediction);
  if (model.algorithm === "naive_bayes" && model.classes.length > 2 && !explanation.centred) {
    // An older version gives log likelihoods, which are below 0 even where a value speaks for the class.
    return {
      meaning:
        "Each bar is that value's log likelihood in this class, not a push. " +
        "Train the model again to see how each value sets this class apart.",
      bars: shortened(parts),
      sides: ["Less likely", "More likely"],
    };
  }
  if (model.task === "regression") {
    const sum = `Together they take it from ${number(explanation.base)} to ${number(explanation.score)}.`;
    return { meaning: `Each bar is how far that value pushes the prediction. ${sum}`, bars: shortened(parts), sides };
  }
  return {
    meaning:
      `Each bar is how hard that value pushes for or against ${quoted(model.positive ?? prediction)}. ` +
      "The bars compare with each other, and are not points of chance.",
    bars: asPushes(shortened(parts)),
    sides,
  };
}

/** A class's score has no unit that a reader knows, so each part is told against the strongest. */
function asPushes(parts) {
  const strongest = Math.max(...parts.map(({ value }) => Math.abs(value)));
  return parts.map((part) => {
    const share = Math.round((100 * Math.abs(part.value)) / strongest) / 100;
    const title = `Adds ${number(part.value)} to the score`;
    if (!share) return { ...part, title, text: Math.abs(part.value) > 1e-9 ? "hardly any" : "no push" };
    const remark = share === 1 ? "strongest" : `${share}× as strong`;
    return { ...part, title, text: part.value > 0 ? "for" : "against", remark };
  });
}

/** A bar for each column, or for each word of a text. */
function partsOf({ contributions }, row) {
  return contributions.flatMap(({ feature, contribution, words }) => {
    if (!words?.length) {
      return { label: feature, note: String(row[feature] ?? "not known"), value: contribution };
    }
    const rest = words.reduce((left, word) => left - word.contribution, contribution);
    const listed = words.map(({ word, contribution: value }) => ({
      label: quoted(word),
      note: contributions.length > 1 && feature,
      value,
    }));
    return Math.abs(rest) > 1e-6 ? [...listed, { label: `The rest of ${feature}`, value: rest }] : listed;
  });
}

/** Largest first. The smallest are merged, so that the bars keep their sum. */
function shortened(parts) {
  const all = parts.toSorted((a, b) => Math.abs(b.value) - Math.abs(a.value));
  if (all.length <= MOST_REASONS) return all;
  const rest = all.slice(MOST_REASONS - 1);
  return [
    ...all.slice(0, MOST_REASONS - 1),
    { label: `${rest.length} others`, value: rest.reduce((sum, { value }) => sum + value, 0) },
  ];
}
