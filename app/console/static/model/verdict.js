// How good a model is against guessing, in plain sentences.

import { h } from "../dom.js";
import { muted } from "../parts.js";
import {
  count,
  higherIsBetter,
  mainMetrics,
  metricName,
  metricValue,
  number,
  percent,
  quoted,
} from "../words.js";

export function verdict(model) {
  const { metrics } = model;
  const frame = (title, sentences, ...rest) =>
    h(
      "section",
      { class: "card verdict" },
      h("div", {}, h("h2", {}, title), h("p", {}, sentences.filter(Boolean).join(" "))),
      rest,
    );
  if (!metrics)
    return frame("Not measured.", [
      "No rows were held out to test this version, so nothing says how good it is.",
    ]);
  const sentences = model.task === "regression" ? ofNumbers(model) : ofClasses(model);
  return frame(
    grade(model),
    sentences,
    h(
      "div",
      { class: "figures" },
      mainMetrics(model.task).map((name) => figure(metrics, name)),
    ),
  );
}

/** By the share of guessing's errors that the model avoids. */
function grade({ task, metrics, warnings }) {
  if (warnings.some(({ code }) => code === "no_better_than_baseline")) return "No better than guessing.";
  const error = (figures) => (task === "regression" ? figures.mae : 1 - figures.accuracy);
  const avoided = 1 - error(metrics) / error(metrics.baseline);
  if (avoided >= 0.5) return "Much better than guessing.";
  if (avoided >= 0.2) return "Better than guessing.";
  if (avoided > 0) return "A little better than guessing.";
  return task === "regression" ? "No closer than guessing." : "Right no more often than guessing.";
}

const unseen = (metrics) => `Tested on ${count(metrics.rows, "row")} that it had not seen,`;

const ofNumbers = ({ metrics, target }) => [
  `${unseen(metrics)} it missed ${target} by ${number(metrics.mae)} on average.`,
  `Always guessing the mean would miss by ${number(metrics.baseline.mae)}.`,
];

function ofClasses({ metrics, target, classes }) {
  const bySize = metrics.per_class.toSorted((a, b) => b.support - a.support);
  const rarer = classes.length === 2 && bySize[1];
  return [
    `${unseen(metrics)} it got ${target} right ${percent(metrics.accuracy)} of the time.`,
    `Always guessing ${quoted(bySize[0].class)} would be right ${percent(metrics.baseline.accuracy)} of the time.`,
    rarer && rarer.recall !== null && `It found ${percent(rarer.recall)} of the ${quoted(rarer.class)} rows.`,
    rarer &&
      rarer.recall > 0 &&
      `When it said ${quoted(rarer.class)}, it was right ${percent(rarer.precision)} of the time.`,
  ];
}

const figure = (metrics, name) =>
  h(
    "div",
    { title: `The ${higherIsBetter(name) ? "higher" : "lower"}, the better` },
    muted(metricName(name)),
    h("strong", {}, metricValue(name, metrics[name])),
    muted(`guessing ${metricValue(name, metrics.baseline[name])}`),
  );
