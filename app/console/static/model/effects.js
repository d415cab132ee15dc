// Each column's effects in points of probability or the target's units, beside what the file shows by itself.

import { signedBars } from "../charts/bars.js";
import { legend } from "../charts/legend.js";
import { breakable, prose } from "../charts/names.js";
import { h } from "../dom.js";
import { card, muted } from "../parts/layout.js";
import { count } from "../words.js";
import { byClass } from "./classes.js";
import { doubt, groupName, isSample, mayBeLuck, sharedFacts, unitOf } from "./comparisons.js";
import { firstThenAll } from "./showing.js";

const AT_FIRST = 6;
const NEARLY_ALL = 0.99;

export function effectsCard(model, { columns, unit, rows, approximate }) {
  if (!columns.length) return null;
  const hasIntervals = columns.some(({ groups }) => groups.some(({ interval }) => interval));
  const classes = new Set(columns.map((driver) => driver.class)).size;
  const explanation = [
    "Each value against its column's first, with all else the same. ",
    approximate && "In this model columns act together, so the figures are rough averages. ",
    hasIntervals
      ? "A thin line is the 95% interval: how far the effect could move with other rows like these. "
      : "How sure each one is was not measured: that takes testing on several parts of the rows, each held out in turn and in no order of time. ",
    "“In the file” is what those rows show with nothing held the same",
    isSample(model, { rows }) ? `, in a sample of ${count(rows, "row")}.` : ".",
    model.classes?.length > 2 && classes < model.classes.length && ` Measured for the ${classes} commonest classes.`,
  ];
  const draw = (own, sides) => figures(model, own, unitOf(model, unit, own[0].class), sides, rows);
  return card("What moves the prediction", explanation, byClass(model, columns, draw));
}

function figures(model, drivers, unit, sides, rows) {
  const scale = model.task === "regression" ? "In units of" : "In percentage points of";
  const grid = (shown) => {
    // One scale for all, so that their bars compare.
    const all = shown.map((driver) => bars(driver, unit));
    const figure = (driver, at) =>
      h(
        "figure",
        {},
        h("h3", {}, breakable(driver.column)),
        signedBars(all[at], null, all.flat()),
        doubt(driver) && h("p", { class: "caution" }, prose(doubt(driver))),
        sharedFacts(driver).map((text) => muted(prose(text))),
        driver.groups.reduce((sum, group) => sum + group.rows, 0) < NEARLY_ALL * rows &&
          muted(leftOut(driver, drivers)),
      );
    return h("div", { class: "shapes effects" }, shown.map(figure));
  };
  return [
    h("div", { class: "key" }, h("strong", {}, prose(`${scale} ${unit.subject}`)), legend(sides, ["c1", "c0"])),
    firstThenAll(drivers, AT_FIRST, grid, "column"),
  ];
}

function leftOut({ column }, drivers) {
  const keeper = drivers.find(({ groups }) => groups.some((group) => Object.hasOwn(group.same_as, column)));
  return keeper ? `Other rows are counted under ${keeper.column}.` : "Rarer values are left out.";
}

const bars = (driver, unit) =>
  driver.groups.map((group, at) => ({
    label: groupName(driver, group),
    note: `in the file ${unit.observed(group.observed)}${group.reversed_by ? ", the other way" : ""}`,
    title: count(group.rows, "row"),
    value: unit.of(group.effect),
    text: at === 0 && "baseline",
    interval: group.interval?.map(unit.of),
    remark: mayBeLuck(group) && "may be luck",
  }));
