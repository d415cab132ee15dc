// A model's versions, one to a row, with deploy and roll back.

import { address, refresh } from "../addresses.js";
import { call, everyItem, get, v1 } from "../api.js";
import { breakable } from "../charts/names.js";
import { h } from "../dom.js";
import { button } from "../parts/controls.js";
import { badge, card, link, muted } from "../parts/layout.js";
import { table } from "../parts/tables.js";
import { count, hasParam, higherIsBetter, mainMetrics, metricName, metricValue, moment } from "../words.js";
import { aliasControls, moveAlias } from "./aliases.js";
import { fittedMethod } from "./methods.js";
import { trainAgainLink, trainingData } from "./origin.js";

const ORIGINS = { train: "Trained", import: "Imported", learn: "Learned rows", forget: "Forgot rows" };

const isLive = ({ aliases }) => aliases.includes("live");

export async function versionsTab(model, signal) {
  const versions = await everyItem(v1`models/${model.name}/versions`);
  versions.sort((a, b) => isLive(b) - isLive(a) || b.version - a.version);
  const live = versions.find(isLive)?.version;
  const [params, datasets] = await Promise.all([
    // A learned version has the kernel of the one that it came from.
    shared(versions, (one) => one.metrics_from ?? one.version, kernelParams),
    shared(versions, (one) => one.dataset, trainingData),
  ]);
  const rivals = versions.filter(
    (one) => one.metrics && !one.metrics_from && one.target === versions[0].target && one.task === versions[0].task,
  );
  const metrics = [...new Set(versions.flatMap((one) => mainMetrics(one.task, one.metrics ?? {})))];
  const titles = ["Version", ...metrics.map(metricName), "Action"];
  const cells = (version, at) => [
    description(version, params[at], versions),
    ...metrics.map((metric) => figure(metric, version, rivals)),
    [
      isLive(version) ? h("span", {}, "In use") : deployButton(version, live),
      datasets[at] && trainAgainLink(version),
    ],
  ];
  // On a phone each version is a block, whose lines carry their own titles.
  const line = (version, at) => cells(version, at).map((cell, of) => h("div", { "data-title": titles[of] }, cell));
  const shown = table("Versions", titles, versions.map(line));
  shown.classList.add("listing", "comparison");
  const explanation = live
    ? `Version ${live} is live: it answers every call that names ${model.name} alone. A change takes effect at once.`
    : "No version is live. Deploy one, so that calls can name the model alone.";
  return [
    card(
      count(versions.length, "version"),
      explanation,
      shown,
      new Set(rivals.map(({ dataset }) => dataset)).size > 1 &&
        muted("These versions were tested on different datasets, so a better figure may only mean easier rows."),
    ),
    aliasControls(model, signal),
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

/** What `load` gives for each version, asking once for all that have one key. */
function shared(versions, keyOf, load) {
  const loads = new Map([...Map.groupBy(versions, keyOf)].map(([key, [first]]) => [key, load(first)]));
  return Promise.all(versions.map((version) => loads.get(keyOf(version))));
}

const kernelParams = async ({ name, version, algorithm }) =>
  hasParam(algorithm, "kernel") ? (await get(v1`models/${`${name}@${version}`}`)).params : {};

const description = (one, params, versions) => [
  link(address("models", `${one.name}@${one.version}`), `Version ${one.version}`),
  one.aliases.map((alias) => [" ", badge(alias, "good")]),
  h("p", {}, fittedMethod({ algorithm: one.algorithm, params })),
  versions.some(({ target }) => target !== one.target) && h("p", {}, "Predicts ", breakable(one.target)),
  muted(
    `${ORIGINS[one.origin]} ${moment(one.created_at)} · ${count(one.rows, "row")}`,
    one.records > 0 && `, with ${count(one.records, "record")}`,
    one.metrics_from && ` · figures of version ${one.metrics_from}`,
  ),
  one.note && h("p", { class: "note" }, one.note),
];

/** Marked where it is the best of the versions that were measured on one target, and not all look alike. */
function figure(metric, version, rivals) {
  const text = metricValue(metric, version.metrics?.[metric]);
  const values = rivals.map((one) => one.metrics[metric]).filter(Number.isFinite);
  const best = metricValue(metric, (higherIsBetter(metric) ? Math.max : Math.min)(...values));
  const isBest =
    rivals.includes(version) && text === best && values.some((value) => metricValue(metric, value) !== best);
  return isBest ? h("span", {}, h("strong", {}, text), " ", badge("best", "good")) : text;
}

function deployButton({ name, version }, live) {
  return button(version < live ? `Roll back to ${version}` : `Deploy ${version}`, async () => {
    await moveAlias(name, "live", { version, if_version: live });
    history.replaceState(null, "", address("models", name, "versions"));
    refresh();
  });
}

async function remove({ name }) {
  if (!confirm(`Delete ${name} and all its versions? This cannot be undone.`)) return;
  await call("DELETE", v1`models/${name}`);
  location.hash = address();
}
