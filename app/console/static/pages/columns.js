// A card for each column: its spread, its type, and whether to use it.

import { shareBars } from "../charts/bars.js";
import { h } from "../dom.js";
import { button, check, checkbox, select } from "../parts/controls.js";
import { badge, muted } from "../parts/layout.js";
import { count, number, percent } from "../words.js";

const TYPES = ["number", "category", "text", "date"];
const AT_ONCE = 60;
const LEFT_OUT = {
  identifier: "It looks like an identifier, so training leaves it out.",
  constant: "It never varies, so training leaves it out.",
};
const COMMON_SHARE = 0.02;

export function columnCards(dataset) {
  const cards = [];
  const grid = h("div", { class: "columns" });
  let target;
  const markTarget = (name) => cards.forEach((card) => card.mark((target = name) === card.column.name));
  function showMore() {
    const next = dataset.columns
      .slice(cards.length, cards.length + AT_ONCE)
      .map((one) => columnCard(one, dataset.rows));
    cards.push(...next);
    grid.append(...next.map((card) => card.element));
    more.hidden = cards.length === dataset.columns.length;
    markTarget(target);
  }
  const more = button("Show more columns", showMore);
  showMore();
  const retyped = () => cards.filter(({ column, type }) => type.value !== column.type);
  return {
    element: h("div", { class: "stack" }, grid, more),
    markTarget,
    types: () => Object.fromEntries(retyped().map(({ column, type }) => [column.name, type.value])),
    unticked: () => cards.filter(({ use }) => !use.checked).map(({ column }) => column.name),
  };
}

function columnCard(column, rows) {
  const type = select(TYPES, column.type, { "aria-label": `Type of ${column.name}` });
  const use = checkbox(true, { "aria-label": `Use ${column.name}` });
  const [usage, predicted] = [check("Use", use), badge("To predict", "good")];
  const distinct = (column.distinct_is_estimate ? "About " : "") + count(column.distinct, "different value");
  const element = h(
    "section",
    { class: "card column" },
    h("h3", {}, column.name),
    column.profile.histogram.length ? histogram(column) : commonest(column, rows),
    muted(distinct, column.missing > 0 && `, ${number(column.missing)} empty`),
    column.left_out && muted(LEFT_OUT[column.left_out]),
    h("div", { class: "spread" }, type, usage, predicted),
  );
  function mark(isTarget) {
    [usage.hidden, predicted.hidden] = [isTarget, !isTarget];
    element.classList.toggle("target", isTarget);
  }
  return { column, type, use, element, mark };
}

function histogram({ profile }) {
  const shown = (value) =>
    typeof value === "string"
      ? value.slice(0, 10)
      : Number.isInteger(value) && Math.abs(value) < 1e4
        ? String(value)
        : number(value);
  const tallest = Math.max(...profile.histogram.map((bin) => bin.count));
  const bars = profile.histogram.map(({ start, end, count: rows }) =>
    h("i", {
      title: `${shown(start)} to ${shown(end)}: ${count(rows, "row")}`,
      style: { height: `${rows && 3 + (97 * rows) / tallest}%` },
    }),
  );
  const [low, high] = [shown(profile.minimum), shown(profile.maximum)];
  return h(
    "div",
    {},
    h("div", { class: "histogram", role: "img", "aria-label": `Histogram from ${low} to ${high}` }, bars),
    h("div", { class: "spread muted" }, h("span", {}, low), h("span", {}, high)),
  );
}

function commonest({ profile }, rows) {
  const levels = profile.top.slice(0, 3);
  // Where no value is common, as among texts and identifiers, examples say more than bars.
  if (levels[0]?.count < COMMON_SHARE * rows) {
    return h(
      "ul",
      { class: "examples" },
      levels.map(({ value }) => h("li", { class: "cell" }, String(value))),
    );
  }
  return shareBars(
    levels.map(({ value, count: seen }) => ({
      label: String(value),
      share: seen / rows,
      text: percent(seen / rows),
    })),
  );
}
