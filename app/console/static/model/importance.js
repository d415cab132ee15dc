// Which columns matter most, in a sentence and as bars, and which of them would mislead.

import { shareBars } from "../charts/bars.js";
import { prose } from "../charts/names.js";
import { h } from "../dom.js";
import { card, muted } from "../parts/layout.js";
import { listed, percent, quoted } from "../words.js";
import {
  doubt,
  effectSentence,
  isSample,
  overlap,
  reversal,
  reversed,
  strongest,
  unitOf,
} from "./comparisons.js";

const MOST_BARS = 8;
const MOST_NAMED = 3;
// A column is named among those that matter most if it has this much of the first one's importance.
const LEAST_NAMED = 1 / 3;
const MOST_WORDS = 5;

export function importanceCard(model, drivers) {
  const sizes = Object.entries(drivers.importance)
    .filter(([column, size]) => size > 0 && column !== model.exposure)
    .sort(([, a], [, b]) => b - a);
  if (!model.features.length) return null;
  const weighty = sizes.filter(([, size]) => size >= LEAST_NAMED * sizes[0][1]).map(([column]) => column);
  const named = weighty.slice(0, MOST_NAMED);
  const shown = sizes.slice(0, MOST_BARS);
  // Past two classes, a column is told by the class that it moves most.
  const size = (driver) => Math.abs(strongest(driver).effect);
  const measured = weighty.flatMap((column) =>
    drivers.columns
      .filter((driver) => driver.column === column)
      .sort((a, b) => size(b) - size(a))
      .slice(0, 1),
  );
  const unit = (driver) => unitOf(model, drivers.unit, driver.class);
  const told = measured.filter(({ column }) => named.includes(column));
  const example = measured.find((driver) => !doubt(driver)) ?? told.find((driver) => !reversed(driver));
  // Overlapping columns offset each other, which makes each look weightier than it is.
  const isOutranked =
    example &&
    !told.includes(example) &&
    named.every((one) => told.some((own) => own.column === one && doubt(own)));
  const sentences = [
    ranking(model, named, drivers),
    isOutranked && `${named.length > 1 ? "Their effects are" : "Its effect is"} mixed up with other columns'. The strongest column whose effect stands alone is ${example.column}.`,
    example && effectSentence(example, unit(example), drivers.approximate),
    named.some((column) => model.types[column] === "text") && wordsSentence(model, drivers.words),
  ];
  const cautions = [
    model.warnings.some(({ code }) => code === "no_better_than_baseline") &&
      "The model does no better than guessing, so all of this may be noise.",
    ...told.map((driver) => reversal(driver, unit(driver), isSample(model, drivers))),
    overlap(told.filter((driver) => !reversed(driver) && driver.overlaps.length)),
  ].filter(Boolean);
  const story = h(
    "div",
    { class: "stack" },
    h("p", { class: "lead" }, prose(sentences.filter(Boolean).join(" "))),
    cautions.map((text) => h("p", { class: "caution" }, prose(text))),
    muted(provenance(model, drivers)),
  );
  const total = sizes.reduce((sum, [, own]) => sum + own, 0);
  const bars = shown.map(([label, own]) => ({ label, share: own / sizes[0][1], text: percent(own / total) }));
  const cut = sizes.length > MOST_BARS && ` The first ${MOST_BARS} of ${model.features.length}.`;
  const picture =
    bars.length > 1 &&
    h(
      "div",
      { class: "stack" },
      shareBars(bars),
      muted("Each column's share of what moves the predictions.", cut),
    );
  return card("Which columns matter most", null, h("div", { class: "story" }, story, picture));
}

function ranking(model, named, { unit }) {
  if (model.features.length === 1) return `This model goes by one column, ${model.features[0]}.`;
  if (named.length) return `${listed(named)} matter${named.length > 1 ? "" : "s"} most to this model.`;
  return unit && "No column moves this model's predictions.";
}

function wordsSentence({ classes, positive, target }, words) {
  if (classes?.length > 2) return "Each class has words of its own, which are shown below.";
  const own = words.filter((word) => word.class === positive && word.strength > 0).slice(0, MOST_WORDS);
  const side = classes ? quoted(positive) : `a higher ${target}`;
  return own.length > 0 && `What speaks most for ${side}: ${listed(own.map(({ word }) => quoted(word)))}.`;
}

function provenance({ metrics_from: trained, features, types }, { unit }) {
  const hasEffects = features.some((column) => types[column] !== "text");
  return [
    !unit &&
      hasEffects &&
      "This version was stored without its columns' effects. Train it again to see them. ",
    unit &&
      hasEffects &&
      trained &&
      `The columns were measured for version ${trained}, before feedback changed it. `,
    "These are patterns in the training rows, which need not be causes.",
  ];
}
