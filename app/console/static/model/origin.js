// What a version was made from.

import { address } from "../addresses.js";
import { get, v1 } from "../api.js";
import { prose } from "../charts/names.js";
import { h } from "../dom.js";
import { card, facts, link } from "../parts/layout.js";
import { number, percent } from "../words.js";
import { fittedMethod, settings } from "./methods.js";

const MOST_COLUMNS = 40;

/** Null once it is deleted, and for a version that was imported. */
export async function trainingData(model) {
  if (!model.dataset) return null;
  return get(v1`datasets/${model.dataset}`).catch((error) => {
    if (error.status === 404) return null;
    throw error;
  });
}

export const trainAgainLink = ({ name, version, dataset }) =>
  link(address("datasets", dataset, `${name}@${version}`), "Train again with these settings");

function heldOut(validation) {
  if (!validation) return "Nothing";
  const { folds, holdout, group, order_by: order } = validation;
  const rows = folds
    ? `${folds} parts of the rows, each held out in turn`
    : `${percent(holdout)} of the rows, held out`;
  return [rows, group && `, in whole groups of ${group}`, order && `, in the order of ${order}`];
}

export function originCard(model, dataset) {
  const pairs = [
    ["Data", dataset ? link(address("datasets", dataset.id), dataset.name) : "No longer here"],
    [
      "Columns",
      [prose(model.features.slice(0, MOST_COLUMNS).join(", ") || "None"), model.features.length > MOST_COLUMNS && ", …"],
    ],
    model.exposure && ["Exposure", model.exposure],
    model.threshold !== null && [
      "Cut-off",
      `A chance of ${percent(model.threshold)}`.concat(
        model.costs
          ? `, where a false alarm costs ${number(model.costs.false_positive)} and a miss ${number(model.costs.false_negative)}`
          : "",
      ),
    ],
    model.points && [
      "Points",
      `${model.points.score} at odds of ${model.points.odds} to 1, and ${model.points.double} more as they double`,
    ],
    model.diagnostics.errors && ["Standard errors", model.diagnostics.errors],
    ["Method", fittedMethod(model)],
    ["Settings", settings(model) || "None"],
    ["Tested on", heldOut(model.validation)],
  ];
  return card("What it was made from", null, facts(pairs.filter(Boolean)), dataset && h("p", {}, trainAgainLink(model)));
}
