// A linear score's coefficients as they were fitted, for those who read them.

import { broadCard } from "../parts/layout.js";
import { table } from "../parts/tables.js";
import { NONE, number } from "../words.js";
import { byClass } from "./classes.js";
import { firstThenAll } from "./showing.js";
import { termName } from "./terms.js";

const AT_FIRST = 20;

export function coefficientsCard(model, { terms = [], effects, importance }) {
  const ranked = Object.entries(importance ?? {})
    .sort(([, a], [, b]) => b - a)
    .map(([column]) => column);
  const rank = ({ columns }) => ranked.indexOf(columns[0]);
  const shown = terms
    .filter(({ columns, coefficient }) => columns.length && model.types[columns[0]] !== "text" && coefficient)
    .sort((a, b) => rank(a) - rank(b));
  if (effects || !shown.length) return null;
  const multiplies = shown.some(({ relativity }) => relativity);
  const optional = [
    ["95% interval", ({ interval }) => interval?.map((end) => number(end, 4)).join(" to ")],
    ["Odds ratio", (term) => term.odds_ratio && term.class === null && number(term.odds_ratio, 4)],
    ["Relativity", ({ relativity }) => relativity && number(relativity, 4)],
  ].filter(([, read]) => shown.some(read));
  const titles = ["Term", "Coefficient", "Against", ...optional.map(([title]) => title)];
  const line = (term) => [
    termName(model, term),
    number(term.coefficient, 4),
    against(model, term, shown),
    ...optional.map(([, read]) => read(term) || NONE),
  ];
  const scale = model.task !== "regression" ? "the model's score" : `${multiplies ? "the log of " : ""}${model.target}`;
  return broadCard(
    "The coefficients",
    `What each term adds to ${scale}. Each is in its own column's units, so their sizes do not compare.`,
    byClass(model, shown, (own) => firstThenAll(own, AT_FIRST, (some) => table("Coefficients", titles, some.map(line)))),
  );
}

function against(model, { columns: [column], level, against: base }, terms) {
  if (level !== null) return base?.startsWith(`${column}=`) ? base.slice(column.length + 1) : base;
  const isCurved = terms.some(({ columns }) => columns.length > 1 && columns.includes(column));
  if (isCurved) return "one part of a curve";
  return model.types[column] === "date" ? "a day earlier" : base;
}
