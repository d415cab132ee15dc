// The frame of a model's pages: its name, its version and the tabs.

import { address } from "../addresses.js";
import { get, v1 } from "../api.js";
import { h } from "../dom.js";
import { evaluateTab } from "../model/evaluating.js";
import { exportTab } from "../model/export.js";
import { monitorTab } from "../model/monitor.js";
import { overviewTab } from "../model/overview.js";
import { predictTab } from "../model/predict.js";
import { scoreTab } from "../model/scoring.js";
import { versionsTab } from "../model/versions.js";
import { badge, heading } from "../parts/layout.js";
import { eventually } from "../parts/states.js";
import { count, method } from "../words.js";

const TABS = [
  ["overview", "Overview", overviewTab],
  ["predict", "Predict", predictTab],
  ["monitor", "Monitor", monitorTab],
  ["versions", "Versions", versionsTab],
  ["score", "Score a file", scoreTab],
  ["evaluate", "Evaluate", evaluateTab],
  ["export", "Export", exportTab],
];

export async function modelPage(ref, wanted, signal) {
  const model = await get(v1`models/${ref}`);
  // Every later call names the version, so that a deploy cannot mix two on one page.
  model.ref = `${model.name}@${model.version}`;
  const [current, title, tab] = TABS.find(([name]) => name === wanted) ?? TABS[0];
  document.title = `${title} · ${model.name} · Plainfit`;
  const tabs = TABS.map(([name, label]) =>
    h("a", { href: address("models", ref, name), "aria-current": name === current && "page" }, label),
  );
  const badges = [badge(`Version ${model.version}`), model.aliases.map((alias) => badge(alias, "good"))];
  const summary = `Predicts ${model.target} from ${count(model.features.length, "column")}. ${method(model.algorithm)}, fitted on ${count(model.rows, "row")}.`;
  return [
    heading(model.name, summary, h("div", { class: "actions" }, badges)),
    h("nav", { class: "tabs", "aria-label": "Model" }, tabs),
    eventually(() => tab(model, signal)),
  ];
}
