// How good a version is, what it has learned, and how it was fitted.

import { get, v1 } from "../api.js";
import { h } from "../dom.js";
import { eventually, warnings } from "../parts/states.js";
import { boundaryCard } from "./boundary.js";
import { effectsCard, effectsOf } from "./effects.js";
import { reportLink } from "./export.js";
import { fittingCards } from "./fitting.js";
import { importanceCard } from "./importance.js";
import { originCard, trainingData } from "./origin.js";
import { portraitsCard } from "./portraits.js";
import { qualityCards } from "./quality.js";
import { ratesCard } from "./rates.js";
import { shapesCard } from "./shapes.js";
import { wordsCard } from "./telling-words.js";
import { termsOf } from "./terms.js";
import { verdict } from "./verdict.js";

const MANY_CLASSES = 10;

const grid = (...cards) => h("div", { class: "cards" }, cards);

export const overviewTab = (model) => [
  verdict(model),
  warnings(model.warnings),
  grid(qualityCards(model)),
  eventually(() => workings(model)),
  h("div", {}, reportLink(model)),
];

async function workings(model) {
  const hasText = Object.values(model.types).includes("text");
  const top = model.classes?.length > MANY_CLASSES ? 40 : 400;
  const [parameters, dataset] = await Promise.all([
    get(hasText ? v1`models/${model.ref}/parameters?top=${top}` : v1`models/${model.ref}/parameters`),
    trainingData(model),
  ]);
  const { words, others } = termsOf(model, parameters);
  const effects = parameters.effects ? [] : effectsOf(model, others, dataset);
  return [
    grid(
      shapesCard(model, parameters),
      importanceCard(model, parameters),
      effectsCard(model, effects),
      wordsCard(model, words),
      ratesCard(model, parameters),
      portraitsCard(model, parameters),
      boundaryCard(
        model,
        [...Object.keys(parameters.importance ?? {}), ...effects.map(({ column }) => column)],
      ),
    ),
    grid(fittingCards(model), originCard(model, dataset)),
  ];
}
