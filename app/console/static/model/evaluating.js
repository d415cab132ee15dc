// A version's metrics and drift on a file, for all its rows and by group.

import { fill, h } from "../dom.js";
import { field, select } from "../parts/controls.js";
import { card, muted } from "../parts/layout.js";
import { warnings } from "../parts/states.js";
import { table } from "../parts/tables.js";
import { count, mainMetrics, metricName, metricValue, number, percent, quoted } from "../words.js";
import { abilitiesOf } from "./abilities.js";
import { driftOfFile } from "./drift.js";
import { fileJob } from "./file-job.js";
import { kept } from "./kept.js";

const OF_TWO_CLASSES = { gini: "Gini", ks: "KS", brier: "Brier score" };
const OF_GROUPS = [
  ["positive_rate", "Predicted positive", percent],
  ["error_rate", "Wrong", percent],
  ["false_positive_rate", "False alarms", percent],
  ["false_negative_rate", "Missed", percent],
  ["mean_prediction", "Mean prediction", number],
  ["mean_actual", "Mean actual", number],
];

export async function evaluateTab(model) {
  const can = await abilitiesOf(model.ref);
  return kept(`evaluate ${model.ref}`, () => evaluating(model, can));
}

function evaluating(model, can) {
  const choice = h("div", { class: "fields", hidden: true });
  let by;
  function offerGroups(dataset) {
    const columns = dataset?.columns.filter(({ distinct }) => distinct > 1 && distinct <= can.most_groups) ?? [];
    by = select([["", "All rows together"], ...columns.map(({ name }) => name)], "", { onchange: job.run });
    fill(choice, field("Compare groups of", by));
    choice.hidden = !columns.length;
  }
  const job = fileJob(model, {
    verb: "evaluate",
    invitation: "Drop a file to evaluate on",
    again: "Evaluate it again",
    request: () => ({ by: by.value || undefined }),
    outcome: (result) => evaluation(result, model),
    onRead: offerGroups,
  });
  return card(
    "Measure it on another file",
    `Use rows that it has not seen. Without the column ${quoted(model.target)} you still see how they differ from training's.`,
    job.chooser,
    choice,
    job.place,
  );
}

/** `model` is the version, unless it has been deleted. */
export function evaluation(result, model) {
  const validated = model && !model.metrics_from && model.metrics;
  const { rows, failed_rows: failed, errors, metrics, by, groups, warnings: notices } = result;
  const main = metrics ? mainMetrics("rmse" in metrics ? "regression" : "classification", metrics) : [];
  const sources = [
    ["On this file", metrics],
    ["In validation", validated],
    ["Guessing", metrics?.baseline],
  ].filter(([, source]) => source);
  const figures = [...main, ...Object.keys(OF_TWO_CLASSES).filter((name) => metrics && name in metrics)].map(
    (name) => [
      OF_TWO_CLASSES[name] ?? metricName(name),
      ...sources.map(([, source]) => metricValue(name, source[name])),
    ],
  );
  const unread = failed ? ` ${count(failed, "row")} could not be read.` : "";
  return [
    h("strong", { role: "status" }, `Measured on ${count(rows - failed, "row")}.${unread}`),
    warnings([...errors, ...notices]),
    metrics && table("Metrics", ["Metric", ...sources.map(([title]) => title)], figures),
    groups && groupTable(by, groups, main),
    failed < rows && driftOfFile(result, model?.request?.missing === "drop"),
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
