// A card for each column: its spread, its type, and whether to use it.

import { shareBars } from "../charts/bars.js";
import { h } from "../dom.js";
import { check, checkbox, moreButton, select } from "../parts/controls.js";
import { badge, muted } from "../parts/layout.js";
import { count, number, percent } from "../words.js";

const TYPES = ["number", "category", "text", "date"];
const AT_ONCE = 60;
const LEFT_OUT = {
  identifier: "It looks like an identifier, so it starts unticked.",
  constant: "It never varies, so it starts unticked.",
};
const ROLES = {
  target: "To predict",
  weight: "Weight",
  group: "Group",
  exposure: "Exposure",
  cluster: "Cluster",
};
const COMMON_SHARE = 0.02;

/** The cards start as the training request `given` has them. */
export function columnCards(dataset, given) {
  const givenTypes = new Map(Object.entries(given.types ?? {}));
  // Kept apart from the cards, which a wide table shows only some of.
  const choices = dataset.columns.map((column) => {
    const type = givenTypes.get(column.name) ?? column.type;
    const isOffered = !given.exclude?.includes(column.name) && (!column.left_out || type !== column.type);
    // The target is in neither list, and is of use again once another is chosen.
    const named = column.name === given.target ? null : given.features;
    return { column, type, used: named?.includes(column.name) ?? isOffered };
  });
  const cards = [];
  const grid = h("div", { class: "columns" });
  let roles = new Map();
  // A column with another job is a feature too only where a request has named it.
  const isAside = (name) =>
    roles.has(name) && (roles.get(name) === "target" || !given.features?.includes(name));
  const mark = () => cards.forEach((card) => card.mark(roles.get(card.name), isAside(card.name)));
  function showMore() {
    const next = choices
      .slice(cards.length, cards.length + AT_ONCE)
      .map((one) => columnCard(one, dataset.rows));
    cards.push(...next);
    grid.append(...next.map((card) => card.element));
    mark();
    return { first: next[0].element, isLast: cards.length === choices.length };
  }
  const more = Object.assign(moreButton("Show more columns", showMore), { hidden: showMore().isLast });
  const free = () => choices.filter(({ column }) => !isAside(column.name));
  const names = (some) => some.map(({ column }) => column.name);
  const used = () => free().filter((one) => one.used);

  function read() {
    const retyped = choices.filter(({ column, type }) => type !== column.type);
    const mustName = given.features || used().some(({ column }) => column.left_out);
    return {
      types: Object.fromEntries(retyped.map(({ column, type }) => [column.name, type])),
      ...(mustName ? { features: names(used()) } : { exclude: names(free().filter((one) => !one.used)) }),
    };
  }
  return {
    element: h("div", { class: "stack" }, grid, more),
    read,
    used,
    typeOf: (name) => choices.find(({ column }) => column.name === name)?.type,
    /** Takes the column of each role, such as { target: "Churn" }. */
    assign(columns) {
      roles = new Map(
        Object.entries(columns)
          .map(([role, name]) => [name, role])
          .reverse(),
      );
      mark();
    },
  };
}

function columnCard(choice, rows) {
  const { column } = choice;
  const type = select(TYPES, choice.type, { "aria-label": `Type of ${column.name}` });
  const use = checkbox(choice.used, { "aria-label": `Use ${column.name}` });
  type.addEventListener("change", () => (choice.type = type.value));
  use.addEventListener("change", () => (choice.used = use.checked));
  const [usage, job] = [check("Use", use), badge("", "good")];
  const distinct = (column.distinct_is_estimate ? "About " : "") + count(column.distinct, "different value");
  const element = h(
    "section",
    { class: "card column" },
    h("h3", {}, column.name),
    column.profile.histogram.length ? histogram(column) : commonest(column, rows),
    muted(
      distinct,
      column.missing > 0 && `, ${number(column.missing)} empty`,
      column.left_out && `. ${LEFT_OUT[column.left_out]}`,
    ),
    h("div", { class: "spread" }, type, usage, job),
  );
  function mark(role, isAside) {
    [usage.hidden, job.hidden, job.textContent] = [isAside, !role, ROLES[role] ?? ""];
    element.classList.toggle("target", Boolean(role));
  }
  return { name: column.name, element, mark };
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
