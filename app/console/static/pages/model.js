// The frame of a model's pages: its name, its version and the tabs.

import { address, refresh } from "../addresses.js";
import { get, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { aliasesOf, followAliases, MOVED } from "../model/aliases.js";
import { evaluateTab } from "../model/evaluating.js";
import { exportTab } from "../model/export.js";
import { monitorTab } from "../model/monitor.js";
import { overviewTab } from "../model/overview.js";
import { predictTab } from "../model/predict.js";
import { scoreTab } from "../model/scoring.js";
import { versionsTab } from "../model/versions.js";
import { button } from "../parts/controls.js";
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
  const [model, aliases] = await Promise.all([get(v1`models/${ref}`), aliasesOf(ref.split("@")[0])]);
  signal.throwIfAborted();
  // Every later call names the version, so that a deploy cannot mix two on one page.
  model.ref = `${model.name}@${model.version}`;
  const [current, title, tab] = TABS.find(([name]) => name === wanted) ?? TABS[0];
  document.title = `${title} · ${model.name} · Plainfit`;
  const tabs = TABS.map(([name, label]) =>
    h("a", { href: address("models", ref, name), "aria-current": name === current && "page" }, label),
  );
  const [badges, notice] = [h("div", { class: "actions" }), h("div", { class: "stack", role: "status" })];
  function label(now) {
    model.aliases = now.filter(({ version }) => version === model.version).map(({ alias }) => alias);
    fill(
      badges,
      badge(`Version ${model.version}`),
      model.aliases.map((alias) => badge(alias, "good")),
    );
  }
  label(aliases);
  // The version in view stays, so that nothing changes under the visitor's hands.
  followAliases(model.name, aliases, signal, (now) => {
    label(now ?? []);
    const news = now ? moves(aliases, now) : "This model has been deleted.";
    fill(notice, news && h("div", { class: "warnings moved" }, news, button("Update the page", refresh)));
    dispatchEvent(new Event(MOVED));
  });
  const summary = `Predicts ${model.target} from ${count(model.features.length, "column")}. ${method(model.algorithm)}, fitted on ${count(model.rows, "row")}.`;
  return [
    heading(model.name, summary, badges),
    notice,
    h("nav", { class: "tabs", "aria-label": "Model" }, tabs),
    eventually(() => tab(model, signal)),
  ];
}

function moves(before, now) {
  const byName = (aliases) => new Map(aliases.map((one) => [one.alias, one]));
  const [old, current] = [byName(before), byName(now)];
  const news = [...new Set([...current.keys(), ...old.keys()])].flatMap((alias) => {
    const [was, is] = [old.get(alias), current.get(alias)];
    if (!is) return `${alias} was removed`;
    if (is.version !== was?.version) return `${alias} has moved to version ${is.version}`;
    return JSON.stringify(is) === JSON.stringify(was) ? [] : `the canary of ${alias} has changed`;
  });
  return news.length > 0 && `Since this page was opened, ${news.join(", and ")}.`;
}
