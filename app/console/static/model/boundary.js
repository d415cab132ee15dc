// The decision boundary over two number columns that the reader chooses.

import { get, v1 } from "../api.js";
import { contour } from "../charts/contour.js";
import { COLOURS, legend } from "../charts/legend.js";
import { plot } from "../charts/plot.js";
import { fill, h } from "../dom.js";
import { field, select } from "../parts/controls.js";
import { broadCard, muted } from "../parts/layout.js";
import { empty, eventually } from "../parts/states.js";
import { count } from "../words.js";
import { inColourOrder } from "./classes.js";

const MOST_CELLS = 10_000_000;

export function boundaryCard(model, ranked) {
  const numbers = [...new Set([...ranked, ...model.features])].filter(
    (name) => model.types[name] === "number",
  );
  if (model.task === "regression" || numbers.length < 2) return null;
  const place = h("div");
  const [x, y] = [0, 1].map((at) => select(numbers, numbers[at], { onchange: draw }));
  function draw() {
    fill(
      place,
      x.value === y.value
        ? empty("Choose two different columns.")
        : eventually(() => picture(model, x.value, y.value)),
    );
  }
  draw();
  const axes = h("div", { class: "fields pair" }, field("Across", x), field("Up", y));
  return broadCard(
    "Where it draws the line",
    "The decision boundary, with training rows as dots.",
    axes,
    place,
  );
}

async function picture(model, x, y) {
  const resolution = Math.min(120, Math.floor(Math.sqrt(MOST_CELLS / model.features.length)));
  const map = await get(v1`models/${model.ref}/boundary?x=${x}&y=${y}&resolution=${resolution}`);
  const chart = plot(
    "Decision boundary",
    { title: x, values: map.x },
    { title: y, values: map.y },
    { wide: true, tight: true },
  );
  const ordered = inColourOrder(model);
  const colour = (label) => `c${ordered.indexOf(label) % COLOURS}`;
  shade(chart, map, colour);
  const margins = "functional_margin" in model.diagnostics;
  if (map.cut !== null) chart.segments(contour(map.x, map.y, map.scores, map.cut), "edge");
  for (const level of margins ? (map.classes.length === 2 ? [-1, 1] : [1]) : []) {
    chart.segments(contour(map.x, map.y, map.scores, level), "margin");
  }
  for (const { x: across, y: up, label, row, support } of map.points) {
    chart.dot(
      across,
      up,
      `${colour(label)}${support ? " support" : ""}`,
      support ? 3.2 : 2.5,
      `Row ${row}: ${label}`,
    );
  }
  return [chart.element, map.classes.length <= COLOURS && legend(ordered), muted(notes(map, margins))];
}

/** One box for each run of a class along a row of the grid. */
function shade(chart, { x, y, predicted, classes }, colour) {
  const before = (axis, at) =>
    at === 0 ? axis[0] : at === axis.length ? axis.at(-1) : (axis[at - 1] + axis[at]) / 2;
  predicted.forEach((cells, row) => {
    let start = 0;
    cells.forEach((cell, at) => {
      if (cells[at + 1] === cell) return;
      chart.box(
        before(x, start),
        before(x, at + 1),
        before(y, row),
        before(y, row + 1),
        `region ${colour(classes[cell])}`,
      );
      start = at + 1;
    });
  });
}

function notes({ held, points }, margins) {
  const others = Object.keys(held).length;
  return [
    margins && "Thin lines are the margins. ",
    points.some(({ support }) => support) &&
      "Ringed dots are support vectors: the rows that hold the line in place. ",
    others > 0 &&
      `With ${count(others, "other column")} held at typical values, a dot may lie in another class's shade and still be predicted correctly. `,
    points.length === 0 && "The training rows are no longer here.",
  ];
}
