// Coefficients with their intervals, as the effects of changes of a like size.

import { signedBars } from "../charts/bars.js";
import { fill, h } from "../dom.js";
import { button } from "../parts/controls.js";
import { broadCard } from "../parts/layout.js";
import { number } from "../words.js";
import { byClass } from "./classes.js";
import { termName } from "./terms.js";

const AT_FIRST = 12;
const AT_MOST = 200;
const RARE_SHARE = 0.01;

/** Largest first. Last come those set `aside`, which would dwarf the rest: rare values and parts of curves. */
export function effectsOf(model, terms, dataset) {
  const columns = new Map(dataset?.columns.map((column) => [column.name, column]));
  const inCurves = new Set(
    terms
      .filter((term) => term.level === null && term.term !== term.columns[0])
      .flatMap((term) => term.columns),
  );
  function effectOf(term) {
    const [name] = term.columns;
    // The dataset's profile says nothing of a column that was trained under another type.
    const column = columns.get(name)?.type === model.types[name] ? columns.get(name) : undefined;
    const curved = term.level === null && inCurves.has(name);
    const step =
      column?.type === "number" && term.level === null && !curved ? typicalStep(column) : undefined;
    const against = term.level !== null && model.types[name] !== "number" && term.against;
    const ratio = term.relativity ? "relativity" : term.odds_ratio && term.class === null && "odds ratio";
    const rare = Boolean(column) && rowsWith(column, term.level) < RARE_SHARE * dataset.rows;
    const scaled = (value) => value * (step ?? 1);
    const notes = [
      step && `up by ${number(step)}`,
      against &&
        (against.startsWith(`${name}=`) ? `rather than ${against.slice(name.length + 1)}` : `against ${against}`),
      ratio && !curved && `${ratio} ${number(Math.exp(scaled(term.coefficient)), 4)}`,
      rare && "in few rows",
      curved && "one part of a curve",
      term.level === null && model.types[name] === "date" && "a day later",
    ];
    return {
      class: term.class,
      column: name,
      multiplies: Boolean(term.relativity),
      aside: rare || curved,
      label: termName(model, term),
      note: notes.filter(Boolean).join(", "),
      value: scaled(term.coefficient),
      interval: term.interval?.map(scaled),
      title: `Coefficient: ${number(term.coefficient, 6)}`,
    };
  }
  return terms
    .filter(({ coefficient }) => coefficient)
    .map(effectOf)
    .sort((a, b) => a.aside - b.aside || Math.abs(b.value) - Math.abs(a.value));
}

/** A round number near the column's standard deviation, so that effects in different units compare. */
function typicalStep({ distinct, profile: { histogram, mean, minimum, maximum } }) {
  if (distinct === 2) return maximum - minimum;
  const total = (of) => histogram.reduce((sum, bin) => sum + bin.count * of(bin), 0);
  const deviation = Math.sqrt(total((bin) => ((bin.start + bin.end) / 2 - mean) ** 2) / total(() => 1));
  return Number(deviation.toPrecision(1)) || undefined;
}

const isLevel = (value, level) => String(value).trim().toLowerCase() === level?.toLowerCase();

/** At most: the profile counts only the commonest levels. */
function rowsWith({ type, missing, profile: { top } }, level) {
  if (level === "") return missing;
  if (level === null || type !== "category") return Infinity;
  return (top.find(({ value }) => isLevel(value, level)) ?? top.at(-1)).count;
}

export function effectsCard(model, effects) {
  if (!effects.length) return null;
  const explanation = [
    "The coefficients: what each change adds, with all else the same.",
    effects.some(({ multiplies }) => multiplies) &&
      ` It adds to the log of ${model.target}, and so multiplies it by the relativity.`,
    effects.some(({ interval }) => interval) &&
      " A thin line is the 95% interval; one that crosses zero may be luck.",
  ];
  return broadCard("What moves the prediction", explanation, byClass(model, effects, effectBars));
}

function effectBars(effects, sides) {
  const common = effects.filter(({ aside }) => !aside);
  const first = (common.length ? common : effects).slice(0, AT_FIRST);
  const most = effects.slice(0, AT_MOST);
  const invitation =
    most.length < effects.length ? `Show ${AT_MOST} of ${number(effects.length)}` : `Show all ${most.length}`;
  const place = h(
    "div",
    { class: "stack" },
    signedBars(first, sides),
    first.length < most.length &&
      h(
        "div",
        {},
        button(invitation, () => fill(place, signedBars(most, sides))),
      ),
  );
  return place;
}
