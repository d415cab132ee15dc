// How good a version is, what it has learned, and how it was fitted.

import { get, v1 } from "../api.js";
import { h } from "../dom.js";
import { eventually, warnings } from "../parts/states.js";
import { boundaryCard } from "./boundary.js";
import { effectsCard, effectsOf } from "./effects.js";
import { fittingCards } from "./fitting.js";
import { originCard, trainingData } from "./origin.js";
import { portraitsCard } from "./portraits.js";
import { qualityCards } from "./quality.js";
import { ratesCard } from "./rates.js";
import { wordsCard } from "./telling-words.js";
import { termsOf } from "./terms.js";
import { verdict } from "./verdict.js";

const grid = (...cards) => h("div", { class: "cards" }, cards);

export const overviewTab = (model) => [
  verdict(model),
  warnings(model.warnings),
  grid(qualityCards(model)),
  eventually(() => workings(model)),
];

async function workings(model) {
  const [parameters, dataset] = await Promise.all([
    get(v1`models/${model.ref}/parameters`),
    trainingData(model),
  ]);
  const { words, others } = termsOf(model, parameters);
  const effects = effectsOf(model, others, dataset);
  return [
    grid(
      effectsCard(model, effects),
      wordsCard(model, words),
      ratesCard(model, parameters),
      portraitsCard(model, parameters),
      boundaryCard(
        model,
        effects.map(({ column }) => column),
      ),
    ),
    grid(fittingCards(model), originCard(model, dataset)),
  ];
}
