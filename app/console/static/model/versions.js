// A model's versions side by side, with deploy and roll back.

import { address, refresh } from "../addresses.js";
import { call, everyItem, v1 } from "../api.js";
import { h } from "../dom.js";
import { button } from "../parts/controls.js";
import { badge, card, link } from "../parts/layout.js";
import { row, scroller } from "../parts/tables.js";
import { count, mainMetrics, method, metricName, metricValue, moment, number } from "../words.js";

const ORIGINS = { train: "Training", import: "Import", learn: "Learning rows", forget: "Forgetting rows" };

export async function versionsTab(model) {
  const versions = (await everyItem(v1`models/${model.name}/versions`)).reverse();
  const live = versions.find(({ aliases }) => aliases.includes("live"))?.version;
  const metrics = [...new Set(versions.flatMap((one) => mainMetrics(one.task, one.metrics ?? {})))];
  const aspects = [
    ["Action", (version) => (version.version === live ? "In use" : deployButton(version, live))],
    ...metrics.map((metric) => [
      metricName(metric),
      (version) => metricValue(metric, version.metrics?.[metric]),
    ]),
    ["Predicts", (version) => version.target],
    ["Method", (version) => method(version.algorithm)],
    ["Rows", (version) => number(version.rows)],
    [
      "Made by",
      (version) => [
        ORIGINS[version.origin],
        version.records > 0 && `, with ${count(version.records, "record")}`,
        version.metrics_from && ` (figures of version ${version.metrics_from})`,
      ],
    ],
    ["Made", (version) => moment(version.created_at)],
  ];
  if (versions.some(({ note }) => note))
    aspects.push(["Note", ({ note }) => note && h("span", { class: "note" }, note)]);
  const head = h("tr", {}, h("td"), versions.map(title));
  const rows = aspects.map(([name, read]) => {
    const line = row(versions.map(read));
    line.prepend(h("th", { scope: "row" }, name));
    return line;
  });
  const explanation = live
    ? `Version ${live} is live: it answers every call that names ${model.name} alone. A change takes effect at once.`
    : "No version is live. Deploy one, so that calls can name the model alone.";
  return [
    card(
      count(versions.length, "version"),
      explanation,
      scroller("Versions", h("table", { class: "versions" }, h("thead", {}, head), h("tbody", {}, rows))),
    ),
    card(
      "Delete this model",
      "All its versions go, and calls to it fail. Its datasets are kept.",
      h(
        "div",
        {},
        button("Delete model", () => remove(model), "danger"),
      ),
    ),
  ];
}

const title = ({ name, version, aliases }) =>
  h(
    "th",
    { scope: "col" },
    link(address("models", `${name}@${version}`), `Version ${version}`),
    aliases.map((alias) => [" ", badge(alias, "good")]),
  );

function deployButton({ name, version }, live) {
  return button(version < live ? `Roll back to ${version}` : `Deploy ${version}`, async () => {
    await call("PUT", v1`models/${name}/aliases/live`, { version, if_version: live });
    history.replaceState(null, "", address("models", name, "versions"));
    refresh();
  });
}

async function remove({ name }) {
  if (!confirm(`Delete ${name} and all its versions? This cannot be undone.`)) return;
  await call("DELETE", v1`models/${name}`);
  location.hash = address();
}
