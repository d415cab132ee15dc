// A version's metrics and drift on a file, for all its rows and by group.

import { call, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { field, form, select, submit } from "../parts/controls.js";
import { card, muted } from "../parts/layout.js";
import { warnings } from "../parts/states.js";
import { table } from "../parts/tables.js";
import { dropZone, sendFile } from "../uploading.js";
import { watch } from "../watching.js";
import { count, mainMetrics, metricName, metricValue, number, percent } from "../words.js";

const MOST_GROUPS = 100;
const MOST_DRIFTED = 15;
const OF_TWO_CLASSES = { gini: "Gini", ks: "KS", brier: "Brier score" };
const OF_GROUPS = [
  ["positive_rate", "Predicted positive", percent],
  ["error_rate", "Wrong", percent],
  ["false_positive_rate", "False alarms", percent],
  ["false_negative_rate", "Missed", percent],
  ["mean_prediction", "Mean prediction", number],
  ["mean_actual", "Mean actual", number],
];

export function evaluateTab(model, signal) {
  const progress = h("div", { class: "stack" });
  async function take(file) {
    const dataset = await sendFile(file, {}, progress, signal);
    if (!dataset) return;
    const names = dataset.columns.filter(({ distinct }) => distinct <= MOST_GROUPS).map(({ name }) => name);
    const [by, result] = [select([["", "All rows together"], ...names], ""), h("div", { class: "stack" })];
    async function measure() {
      const request = { dataset: dataset.id, by: by.value || undefined };
      const job = await call("POST", v1`models/${model.ref}/evaluate`, request);
      fill(result, watch(job, signal, (ended) => evaluation(ended.result)));
    }
    const choice = h("div", { class: "fields" }, field("Compare groups of", by));
    fill(progress, warnings(dataset.warnings), form(measure, choice, submit("Evaluate")), result);
  }
  return card(
    "Measure it on another file",
    `Use rows that it has not seen. Without the column ${model.target} you still get drift and rates of decisions.`,
    dropZone("Drop a file to evaluate on", take),
    progress,
  );
}

export function evaluation({ rows, metrics, drift, prediction_drift: ofScore, by, groups, warnings: notices }) {
  const main = metrics ? mainMetrics("rmse" in metrics ? "regression" : "classification", metrics) : [];
  const title = (name) => OF_TWO_CLASSES[name] ?? metricName(name);
  const figures = [...main, ...Object.keys(OF_TWO_CLASSES).filter((name) => metrics && name in metrics)].map(
    (name) => [title(name), metricValue(name, metrics[name]), metricValue(name, metrics.baseline[name])],
  );
  const drifted = Object.entries(drift).sort(([, a], [, b]) => b - a);
  const indexes = [["Its predictions", ofScore], ...drifted.slice(0, MOST_DRIFTED)];
  return [
    muted(`Measured on ${count(rows, "row")}.`),
    warnings(notices),
    metrics && table("Metrics", ["Metric", "Model", "Guessing"], figures),
    groups && groupTable(by, groups, main),
    table("Drift", ["Drift of", "Stability index"], indexes.map(([name, index]) => [name, number(index, 2)])),
    muted("An index under 0.1 is calm, and one over 0.25 is a large shift."),
  ];
}

function groupTable(by, groups, metrics) {
  const rates = OF_GROUPS.filter(([name]) => groups.some((group) => group[name] !== null));
  const cells = (group) => [
    String(group.group ?? "(empty)"),
    number(group.rows),
    ...rates.map(([name, , written]) => written(group[name])),
    ...metrics.map((name) => metricValue(name, group.metrics?.[name])),
  ];
  const titles = [by, "Rows", ...rates.map(([, title]) => title), ...metrics.map(metricName)];
  return table("Groups", titles, groups.map(cells));
}
