// The reasons for one prediction, as bars with a sentence on what they measure.

import { call, v1 } from "../api.js";
import { number, quoted } from "../words.js";
import { sidesOf } from "./classes.js";

const MOST_REASONS = 12;
const MOST_TRIED_ALONE = 200;

export async function reasonsFor(model, { prediction, explanation }, row, signal) {
  const parts = partsOf(explanation, row);
  const sides = sidesOf(model, model.positive ?? prediction);
  if (model.algorithm === "naive_bayes" && model.classes.length > 2) {
    const alone = await eachAlone(model, parts, String(prediction), signal);
    return {
      meaning: "Each bar is how far that value would push the prediction by itself.",
      bars: shortened(alone),
      sides,
    };
  }
  const total = model.task === "regression" ? "it" : "its score";
  const sum = `Together they take ${total} from ${number(explanation.base)} to ${number(explanation.score)}.`;
  return {
    meaning: `Each bar is how far that value pushes the prediction. ${sum}`,
    bars: shortened(parts),
    sides,
  };
}

/** A bar for each column, or for each word of a text. `cell` is what stands behind it in the row. */
function partsOf({ contributions }, row) {
  return contributions.flatMap(({ feature, contribution, words }) => {
    if (!words?.length) {
      const cell = row[feature];
      return { feature, cell, label: feature, note: String(cell ?? "not known"), value: contribution };
    }
    const rest = words.reduce((left, word) => left - word.contribution, contribution);
    const listed = words.map(({ word, contribution: value }) => ({
      feature,
      cell: word,
      label: quoted(word),
      note: contributions.length > 1 && feature,
      value,
    }));
    return Math.abs(rest) > 1e-6 ? [...listed, { label: `The rest of ${feature}`, value: rest }] : listed;
  });
}

/**
 * Past two classes, naive Bayes explains with log likelihoods, which are below 0 even for the class that wins.
 * It takes each value by itself, so a row with only that value shows what the value says against the others.
 */
async function eachAlone(model, parts, label, signal) {
  const known = parts.filter(({ cell }) => cell !== undefined && cell !== null).slice(0, MOST_TRIED_ALONE);
  const rows = [{}, ...known.map(({ feature, cell }) => ({ [feature]: cell }))];
  const { predictions } = await call("POST", v1`models/${model.ref}/predict`, { rows }, signal);
  const [knowingNothing, ...odds] = predictions.map(({ probabilities }) => logOdds(probabilities, label));
  return known.map((part, at) => ({ ...part, value: odds[at] - knowingNothing }));
}

function logOdds(probabilities, label) {
  const log = (chance) => Math.log(Math.max(chance, Number.MIN_VALUE));
  const others = Object.entries(probabilities).filter(([other]) => other !== label);
  return log(probabilities[label]) - log(others.reduce((sum, [, chance]) => sum + chance, 0));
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
