// What a model has learned: coefficients with their intervals, telling words, or rates by group.

import { shareBars, signedBars } from "../charts/bars.js";
import { fill, h } from "../dom.js";
import { broadCard, card, field, muted, select } from "../parts.js";
import { number, percent, quoted } from "../words.js";

const MOST_TERMS = 12;
const WORDS_A_SIDE = 8;

/** The cards, and the columns in the order of their weight. */
export function weightCards(model, parameters, dataset) {
  const steps = new Map(
    dataset?.columns
      .filter(({ type }) => type === "number")
      .map((column) => [column.name, typicalStep(column)]),
  );
  const isWord = (term) => term.level !== null && model.types[term.columns[0]] === "text";
  const terms = (parameters.terms ?? []).filter((term) => term.columns.length && term.coefficient);
  const words = terms.filter(isWord);
  const effects = terms
    .filter((term) => !isWord(term))
    .map((term) =>
      effectOf(term, term.level === null && term.term === term.columns[0] ? steps.get(term.term) : undefined),
    )
    .sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
  const cards = [
    effects.length > 0 &&
      byClass(model, effects, "What moves the prediction", effectsExplained(effects), effectBars),
    words.length > 0 &&
      byClass(
        model,
        words,
        "The most telling words",
        "The weight that each word adds to the score.",
        wordBars,
      ),
    parameters.groups && rates(model, parameters),
  ];
  return { cards, ranked: effects.map(({ column }) => column) };
}

/** A round number near the column's standard deviation, so that effects in different units compare. */
function typicalStep({ profile: { histogram, mean } }) {
  const total = (of) => histogram.reduce((sum, bin) => sum + bin.count * of(bin), 0);
  const deviation = Math.sqrt(total((bin) => ((bin.start + bin.end) / 2 - mean) ** 2) / total(() => 1));
  return Number(deviation.toPrecision(1)) || undefined;
}

function effectOf(term, step) {
  const scaled = (value) => value * (step ?? 1);
  const interval = term.interval?.map(scaled);
  return {
    class: term.class,
    column: term.columns[0],
    label:
      term.level !== null && term.columns.length === 1
        ? `${term.columns[0]} is ${term.level || "empty"}`
        : term.term,
    note: step && `up by ${number(step)}`,
    value: scaled(term.coefficient),
    interval,
    title: `Coefficient: ${number(term.coefficient, 6)}`,
  };
}

const effectsExplained = (effects) =>
  "The coefficients: what each change adds, with all else the same." +
  (effects.some(({ interval }) => interval)
    ? " A thin line is the 95% interval; one that crosses zero may be luck."
    : "");

export function sidesOf(model, label = model.positive) {
  if (model.task === "regression") return [`Lower ${model.target}`, `Higher ${model.target}`];
  const other =
    model.classes.length === 2
      ? `Towards ${quoted(model.classes.find((one) => one !== label))}`
      : "Away from it";
  return [other, `Towards ${quoted(label)}`];
}

/** Past two classes each has its own terms, and the reader picks one. */
function byClass(model, terms, title, explanation, draw) {
  if (terms[0].class === null) return broadCard(title, explanation, draw(terms, sidesOf(model)));
  const place = h("div", { class: "stack" });
  const show = (label) =>
    fill(
      place,
      draw(
        terms.filter((term) => term.class === label),
        sidesOf(model, label),
      ),
    );
  const picker = select(model.classes, model.classes[0], {
    onchange: () => show(model.classes[picker.selectedIndex]),
  });
  show(model.classes[0]);
  return broadCard(title, explanation, h("div", { class: "fields" }, field("For the class", picker)), place);
}

const effectBars = (effects, sides) => [
  signedBars(effects.slice(0, MOST_TERMS), sides),
  effects.length > MOST_TERMS && muted(`The ${MOST_TERMS} largest of ${number(effects.length)}.`),
];

function wordBars(words, sides) {
  const sorted = words.toSorted((a, b) => b.coefficient - a.coefficient);
  const ends = [
    ...sorted.slice(0, WORDS_A_SIDE).filter(({ coefficient }) => coefficient > 0),
    ...sorted.slice(-WORDS_A_SIDE).filter(({ coefficient }) => coefficient < 0),
  ];
  return signedBars(
    ends.map((word) => ({ label: word.level, value: word.coefficient })),
    sides,
  );
}

function rates(model, { groups, coverage }) {
  const label = String(model.positive ?? model.classes[0]);
  const bars = groups
    .toSorted((a, b) => b.posterior_mean[label] - a.posterior_mean[label])
    .slice(0, MOST_TERMS)
    .map((group) => ({
      label:
        Object.entries(group.group)
          .map(([column, level]) => `${column} is ${level ?? "empty"}`)
          .join(", ") || "All rows",
      note: group.credible_interval[label].map(percent).join(" to "),
      share: group.posterior_mean[label],
      text: percent(group.posterior_mean[label]),
    }));
  return card(
    `Rate of ${quoted(label)} by group`,
    `The highest rates, each with its ${percent(coverage)} interval.`,
    shareBars(bars),
  );
}
