import { get, v1 } from "../api.js";
import { h } from "../dom.js";
import { address, card, eventually, link, warnings } from "../parts.js";
import { percent, settings } from "../words.js";
import { boundaryCard } from "./boundary.js";
import { fittingCards } from "./fitting.js";
import { qualityCards } from "./quality.js";
import { verdict } from "./verdict.js";
import { weightCards } from "./weights.js";

const grid = (cards) => h("div", { class: "cards" }, cards);

export function overviewTab(model) {
  return [
    verdict(model),
    warnings(model.warnings),
    grid(qualityCards(model)),
    eventually(() => workings(model)),
  ];
}

async function workings(model) {
  const [parameters, dataset] = await Promise.all([
    get(v1`models/${model.ref}/parameters`),
    trainingData(model),
  ]);
  const { cards, ranked } = weightCards(model, parameters, dataset);
  return grid([cards, boundaryCard(model, ranked), fittingCards(model), origin(model, dataset)]);
}

async function trainingData(model) {
  if (!model.dataset) return null;
  return get(v1`datasets/${model.dataset}`).catch((error) => {
    if (error.status === 404) return null;
    throw error;
  });
}

function heldOut(validation) {
  if (!validation) return "Nothing";
  const { folds, holdout, group, order_by: order } = validation;
  const rows = folds
    ? `${folds} parts of the rows, each held out in turn`
    : `${percent(holdout)} of the rows, held out`;
  return [rows, group && `, in whole groups of ${group}`, order && `, in the order of ${order}`];
}

function origin(model, dataset) {
  const facts = [
    ["Data", dataset ? link(address("datasets", dataset.id), dataset.name) : "No longer here"],
    ["Columns", model.features.slice(0, 40).join(", ") + (model.features.length > 40 ? ", …" : "") || "None"],
    ["Settings", settings(model.params) || "None"],
    ["Tested on", heldOut(model.validation)],
  ];
  return card(
    "What it was made from",
    null,
    h(
      "dl",
      {},
      facts.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
    ),
  );
}
