// How good a version is, what it has learned, and how it was fitted.

import { get, v1 } from "../api.js";
import { h } from "../dom.js";
import { versionRemedy } from "../pages/drafts.js";
import { empty, eventually, warnings } from "../parts/states.js";
import { boundaryCard } from "./boundary.js";
import { coefficientsCard } from "./coefficients.js";
import { effectsCard } from "./effects.js";
import { reportLink } from "./export.js";
import { fittingCards } from "./fitting.js";
import { importanceCard } from "./importance.js";
import { originCard, trainingData } from "./origin.js";
import { portraitsCard } from "./portraits.js";
import { qualityCards } from "./quality.js";
import { ratesCard } from "./rates.js";
import { shapesCard } from "./shapes.js";
import { onDemand } from "./showing.js";
import { wordsCard } from "./telling-words.js";
import { verdict } from "./verdict.js";

// Of each class, where a text would bring thousands.
const MOST_TERMS = 400;

const grid = (...cards) => h("div", { class: "cards" }, cards);

export async function overviewTab(model, signal) {
  const dataset = await trainingData(model);
  return [
    verdict(model),
    warnings(model.warnings, versionRemedy(model, dataset, signal)),
    eventually(() => workings(model, dataset)),
  ];
}

async function workings(model, dataset) {
  const types = model.features.map((column) => model.types[column]);
  const path = v1`models/${model.ref}/parameters` + (types.includes("text") ? `?top=${MOST_TERMS}` : "");
  const hasTable = types.some((type) => type !== "text");
  // Others' parameters make no picture, and may be large.
  const isDrawn = model.algorithm === "rate" || (model.algorithm === "additive" && hasTable);
  const lacksKernel = (model.params.kernel ?? "linear") === "linear";
  const [drivers, parameters] = await Promise.all([
    get(v1`models/${model.ref}/drivers`),
    isDrawn ? get(path) : {},
  ]);
  return [
    importanceCard(model, drivers),
    effectsCard(model, drivers),
    grid(wordsCard(model, drivers), ratesCard(model, parameters), shapesCard(model, parameters, drivers)),
    grid(qualityCards(model), boundaryCard(model, Object.keys(drivers.importance))),
    grid(fittingCards(model), originCard(model, dataset)),
    hasTable &&
      !isDrawn &&
      lacksKernel &&
      onDemand("The fitted numbers", async () => fitted(model, await get(path))),
    h("div", {}, reportLink(model)),
  ];
}

const fitted = (model, parameters) =>
  coefficientsCard(model, parameters) ||
  portraitsCard(model, parameters) ||
  empty("This model has no coefficient for any of these columns.");
