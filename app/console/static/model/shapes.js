// An additive model's effects: a curve or bars for each column, and a map for each pair.

import { signedBars } from "../charts/bars.js";
import { legend } from "../charts/legend.js";
import { breakable } from "../charts/names.js";
import { plot } from "../charts/plot.js";
import { fill, h } from "../dom.js";
import { check, checkbox } from "../parts/controls.js";
import { card, muted } from "../parts/layout.js";
import { count, number, percent, quoted, signed } from "../words.js";
import { byClass } from "./classes.js";
import { doubt } from "./comparisons.js";
import { firstThenAll } from "./showing.js";

const AT_FIRST = 6;
const MOST_LEVELS = 10;
const MOST_MARKS = 5;
// A map leaves blank a point that has less than this of a row.
const FEWEST_ROWS = 0.5;
// Outliers would squeeze the rest of a curve into a corner: an end with fewer rows than this share is cut.
const THIN_END = 0.005;
// How much of a curve's height the bars of rows take.
const RUG = 0.16;

export function shapesCard(model, { effects, link }, drivers) {
  // A category's bars would repeat the card above, unless that has no intervals; and would split a shared fact.
  const told = drivers.columns.flatMap(({ column, groups }) =>
    groups.flatMap(({ interval, same_as: same }) =>
      interval || Object.keys(same).length ? [column, ...Object.keys(same)] : [],
    ),
  );
  const isTold = ({ columns: [column, other] }) =>
    other === undefined && model.types[column] === "category" && told.includes(column);
  const drawn = effects?.filter((effect) => effect.x && !isTold(effect));
  if (!drawn?.length) return null;
  const unit = unitOf(model, link, drivers.columns[0]);
  const explanation = [
    `What each value ${unit.verb}, with all else the same, weightiest first. `,
    "The shade around a line is its 95% band, and the grey bars show where the rows lie.",
  ];
  const draw = (own, sides) => figures(own, { ...unit, sides, model, drivers });
  return card("The shape of each effect", explanation, byClass(model, drawn, draw));
}

/** Under a log link an effect is a factor, which is shown as a percentage. Log odds become points of chance. */
function unitOf({ task, target, classes, positive }, link, driver) {
  if (link === "log") {
    return { verb: `does to ${target}`, title: `Change in ${target}, %`, of: (value) => 100 * Math.expm1(value) };
  }
  if (classes?.length === 2 && driver?.class === positive && driver.mean > 0 && driver.mean < 1) {
    const { mean } = driver;
    return {
      verb: `does to a row whose chance of ${quoted(positive)} would otherwise be ${percent(mean)}`,
      title: "Change, in percentage points",
      of: (value) => 100 * (mean / (mean + (1 - mean) * Math.exp(-value)) - mean),
    };
  }
  const title = task === "regression" ? target : "the log odds";
  return { verb: `adds to ${title}`, title: `Added to ${title}`, of: (value) => value };
}

function figures(effects, view) {
  const figure = (effect) =>
    h(
      "figure",
      {},
      h("h3", {}, breakable(effect.columns.map((_, at) => axisName(effect, at)).join(" and "))),
      effect.grid ? pairMap(effect, effects, view) : (effect.shapes[0] === "line" ? curve : bars)(effect, view),
      !effect.grid && caution(effect, view.drivers),
    );
  const grid = (shown) => h("div", { class: "shapes" }, shown.map(figure));
  return firstThenAll(effects, AT_FIRST, grid);
}

function caution(effect, { columns }) {
  const own = columns.find((one) => one.column === effect.columns[0] && one.class === (effect.class ?? one.class));
  return own && doubt(own) && h("p", { class: "caution" }, doubt(own));
}

const axisName = ({ columns, calendar }, at) => columns[at] + (calendar?.[at] ? ` (${calendar[at]})` : "");
const sum = (values) => values.reduce((total, value) => total + value, 0);

function pointName(point, shape) {
  if (point === null) return "empty";
  const [, from, to] = (shape === "steps" && point.match(/^\[(.+), (.+)\)$/)) || [];
  if (!from) return typeof point === "number" ? number(point, 4) : point;
  if (from === "-inf") return to === "inf" ? "any" : `under ${to}`;
  return to === "inf" ? `${from} or more` : `${from} to ${to}`;
}

/** Where each point stands. Numbers and dates keep their distances; anything else takes a place in turn. */
function axisOf(effect, at, points, rows, { model }) {
  const [title, shape] = [axisName(effect, at), effect.shapes[at]];
  const names = points.map((point) => pointName(point, shape));
  const shown = [...points.keys()];
  if (shape !== "line" || effect.calendar[at]) {
    const every = Math.ceil(points.length / MOST_MARKS);
    const format = (place) => (names[place].length > 8 ? `${names[place].slice(0, 7)}…` : names[place]);
    return { title, names, shown, places: shown, format, marks: shown.filter((place) => place % every === 0) };
  }
  const isDate = model.types[effect.columns[at]] === "date";
  const places = points.map((point) => (isDate ? Date.parse(point) : point));
  const known = shown.filter((place) => points[place] !== null);
  const range = places[known.at(-1)] - places[known[0]];
  const isThin = (end, next) =>
    known.length > 4 && rows[end] < THIN_END * sum(rows) && Math.abs(places[end] - places[next]) > range / 4;
  const inner = known.slice(+isThin(known[0], known[1]), known.length - isThin(known.at(-1), known.at(-2)));
  const ends = [inner[0], inner.at(-1)].map((place) => places[place]);
  const dated = isDate && { marks: [0.15, 0.85].map((s) => ends[0] + s * (ends[1] - ends[0])), format: day };
  return { title, names, shown: inner, places, isCut: inner.length < known.length, ...dated };
}

const day = (time) => new Date(time).toISOString().slice(0, 10);

/** The stretch that is nearer to each shown point than to the next. */
function stretches({ shown, places, marks }) {
  const own = shown.map((at) => places[at]);
  const beyond = own.length === 1 || marks?.[0] === 0 ? 0.5 : 0;
  const between = own.slice(1).map((place, at) => (place + own[at]) / 2);
  return [own[0] - beyond, ...between, own.at(-1) + beyond];
}

function curve(effect, view) {
  const axis = axisOf(effect, 0, effect.x, effect.rows, view);
  const along = (values) => axis.shown.map((at) => values[at]);
  const [xs, edges] = [along(axis.places), stretches(axis)];
  const [ys, lows, highs] = [effect.y, effect.low, effect.high].map((values) => along(values).map(view.of));
  const [least, most] = [Math.min(0, ...lows), Math.max(0, ...highs)];
  const floor = least - RUG * (most - least);
  const y = { title: view.title, values: [floor, most] };
  const chart = plot("Effect", { ...axis, values: edges }, y, { tight: true });
  const densities = along(effect.rows).map((rows, at) => Math.sqrt(rows / (edges[at + 1] - edges[at])));
  const tallest = Math.max(...densities);
  densities.forEach((own, at) =>
    chart.box(edges[at], edges[at + 1], floor, floor + ((least - floor) * own) / tallest, "band faint"),
  );
  chart.line([edges[0], edges.at(-1)], [0, 0], "guide");
  chart.band(xs, lows, highs, "band c0");
  chart.line(xs, ys, "c0");
  const notes = [
    effect.missing && `When empty: ${signed(view.of(effect.missing.y), most - least)}. `,
    axis.isCut && "A few rows lie further out.",
  ].filter(Boolean);
  return [chart.element, notes.length > 0 && muted(notes)];
}

function bars({ x, y, low, high, rows, missing, shapes: [shape] }, view) {
  const all = x.map((point, at) => ({ point, y: y[at], low: low[at], high: high[at], rows: rows[at] }));
  if (missing) all.push({ point: null, ...missing });
  const commonest = all.toSorted((a, b) => b.rows - a.rows).slice(0, MOST_LEVELS);
  const items = (shape === "steps" ? all : commonest.sort((a, b) => b.y - a.y)).map((one) => ({
    label: pointName(one.point, shape),
    note: count(Math.round(one.rows), "row"),
    value: view.of(one.y),
    interval: [one.low, one.high].map(view.of),
  }));
  return [signedBars(items, view.sides), items.length < all.length && muted(`The ${items.length} commonest values.`)];
}

/** A column's own curve at each of a pair's knots, which are among its own. */
function ownEffect(pair, at, points, effects) {
  const own = effects.find((one) => !one.grid && axisName(one, 0) === axisName(pair, at));
  return pair.shapes[at] === "line" && points.map((point) => own.y[own.x.indexOf(point)] ?? own.missing?.y ?? 0);
}

function pairMap(pair, effects, view) {
  const across = axisOf(pair, 0, pair.x, pair.rows.map(sum), view);
  const up = axisOf(pair, 1, pair.y, pair.y.map((_, at) => sum(pair.rows.map((line) => line[at]))), view);
  const [xs, ys] = [across, up].map(stretches);
  const curves = [ownEffect(pair, 0, pair.x, effects), ownEffect(pair, 1, pair.y, effects)];
  const whole = curves.every(Boolean) && checkbox(true, { onchange: draw });
  const place = h("div");
  function draw() {
    const cells = across.shown.flatMap((i, column) =>
      up.shown.flatMap((j, line) => {
        const value = pair.grid[i][j] + (whole.checked ? curves[0][i] + curves[1][j] : 0);
        return pair.rows[i][j] < FEWEST_ROWS ? [] : { i, j, column, line, value };
      }),
    );
    const chart = plot("Effect of a pair", { ...across, values: xs }, { ...up, values: ys }, { tight: true });
    const values = cells.map(({ value }) => value);
    const largest = Math.max(...values.map(Math.abs)) || 1;
    // A few extreme cells would leave the rest pale.
    const full = values.map(Math.abs).sort((a, b) => a - b)[Math.floor(0.9 * values.length)] || largest;
    const written = (value) => signed(view.of(value), Math.abs(view.of(largest)));
    for (const { i, j, column, line, value } of cells) {
      const hint = `${across.names[i]}, ${up.names[j]}: ${written(value)}`;
      const strength = 0.08 + 0.92 * Math.min(1, Math.abs(value) / full);
      chart.cell(xs[column], xs[column + 1], ys[line], ys[line + 1], value < 0 ? "c1" : "c0", strength, hint);
    }
    const range = `${view.title}: ${written(Math.min(...values))} to ${written(Math.max(...values))}.`;
    fill(place, chart.element, legend(view.sides, ["c1", "c0"]), muted(`${range} Blank parts have no rows.`));
  }
  draw();
  return [place, whole && check("With the two columns' own curves", whole)];
}
