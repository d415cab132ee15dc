// How good a model is against guessing, in plain sentences.

import { prose } from "../charts/names.js";
import { h } from "../dom.js";
import { details, facts, muted } from "../parts/layout.js";
import {
  count,
  mainMetrics,
  metricMeaning,
  metricName,
  metricValue,
  number,
  percent,
  quoted,
} from "../words.js";

const [CLEAR_GAIN, LARGE_GAIN] = [0.2, 0.5];
const GOOD_RANKING = 0.75;

export function verdict(model) {
  const { metrics } = model;
  const frame = (title, sentences, ...rest) =>
    h(
      "section",
      { class: "card verdict" },
      h("div", {}, h("h2", {}, title), h("p", {}, prose(sentences.filter(Boolean).join(" ")))),
      rest,
    );
  if (!metrics)
    return frame("Not measured.", [
      "No rows were held out to test this version, so nothing says how good it is.",
    ]);
  const sentences = model.task === "regression" ? ofNumbers(model) : ofClasses(model);
  const inherited =
    model.metrics_from &&
    `That was version ${model.metrics_from}: this one has changed through feedback since.`;
  const names = mainMetrics(model.task, metrics);
  return frame(
    grade(model),
    [...sentences, inherited],
    h(
      "div",
      { class: "figures" },
      names.map((name) => figure(metrics, name)),
    ),
    details(
      "What do these figures mean?",
      facts(names.map((name) => [metricName(name), metricMeaning(name)])),
    ),
  );
}

/** The share of guessing's errors that the model avoids. */
function errorsAvoided(metrics) {
  const error = (figures) => figures.cost ?? figures.deviance ?? figures.mae ?? 1 - figures.accuracy;
  return 1 - error(metrics) / error(metrics.baseline);
}

/** Where a class is rare, even a useful model is seldom right much more often than guessing. */
const isMainlyARanker = (metrics) =>
  metrics.per_class?.length === 2 && metrics.roc_auc >= GOOD_RANKING && errorsAvoided(metrics) < CLEAR_GAIN;

function grade({ task, metrics, warnings }) {
  const warned = (of) => warnings.some(({ code }) => code === of);
  if (warned("no_better_than_baseline")) return "No better than guessing.";
  if (warned("leakage")) return "Perhaps too good to be true.";

  const avoided = errorsAvoided(metrics);
  if (avoided >= LARGE_GAIN) return "Much better than guessing.";
  if (avoided >= CLEAR_GAIN) return "Better than guessing.";
  if (isMainlyARanker(metrics)) return "Better than guessing at ranking rows.";
  if (avoided > 0) return "A little better than guessing.";
  return task === "regression" ? "No closer than guessing." : "Right no more often than guessing.";
}

const unseen = (metrics) => `Tested on ${count(metrics.rows, "row")} with the answer hidden,`;

const ofNumbers = ({ metrics, target }) => [
  `${unseen(metrics)} it missed ${target} by ${number(metrics.mae)} on average.`,
  `Always guessing the mean would miss by ${number(metrics.baseline.mae)}.`,
  metrics.deviance > 0 &&
    `By deviance, which suits counts and amounts, its error is ${percent(metrics.deviance / metrics.baseline.deviance)} of guessing's.`,
];

function ofClasses({ metrics, target, classes, threshold, positive }) {
  const bySize = metrics.per_class.toSorted((a, b) => b.support - a.support);
  const rarer = classes.length === 2 && bySize[1];
  return [
    threshold !== null && `It says ${quoted(positive)} from a chance of ${percent(threshold)} on.`,
    `${unseen(metrics)} it predicted ${target} correctly ${percent(metrics.accuracy)} of the time.`,
    `Always guessing ${quoted(bySize[0].class)} would be right ${percent(metrics.baseline.accuracy)} of the time.`,
    rarer && rarer.recall !== null && `It found ${percent(rarer.recall)} of the ${quoted(rarer.class)} rows.`,
    rarer &&
      rarer.recall > 0 &&
      `When it said ${quoted(rarer.class)}, it was right ${percent(rarer.precision)} of the time.`,
    "cost" in metrics &&
      `Its mistakes cost ${number(metrics.cost)} a row, against ${number(metrics.baseline.cost)} for always deciding the same.`,
    isMainlyARanker(metrics) &&
      `Given one row of each class, it tells which is which ${percent(metrics.roc_auc)} of the time.`,
  ];
}

const figure = (metrics, name) =>
  h(
    "div",
    {},
    muted(metricName(name)),
    h("strong", {}, metricValue(name, metrics[name])),
    muted(`guessing ${metricValue(name, metrics.baseline[name])}`),
  );
