// Pictures of how a model did on held-out rows.

import { COLOURS, legend } from "../charts/legend.js";
import { plot } from "../charts/plot.js";
import { breakable } from "../charts/names.js";
import { h } from "../dom.js";
import { broadCard, card, facts, muted } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { scroller, table } from "../parts/tables.js";
import { count, number, percent, quoted } from "../words.js";
import { firstThenAll } from "./showing.js";

const LARGEST_MATRIX = 8;
const MOST_MISTAKES = 6;
const CURVES_OF_MANY = 4;
const CLASSES_AT_FIRST = 10;
const shares = (title) => ({ title, values: [0, 1], format: percent });

export function qualityCards(model) {
  if (!model.metrics) return [];
  const { curves } = model.metrics;
  if (model.task === "regression") {
    return [
      curves.predicted_actual && predictedActual(model),
      curves.residuals && residuals(curves.residuals),
      curves.calibration_by_count && numberCalibration(model),
    ];
  }
  return [
    model.classes.length <= LARGEST_MATRIX ? confusion(model) : commonestMistakes(model),
    curves.roc?.length > 0 && roc(model),
    curves.calibration && calibration(model),
    model.metrics.deciles?.length > 0 && deciles(model),
    model.classes.length > 2 && classTable(model),
  ];
}

/** Feedback may have changed the model's own since. */
const measuredClasses = (metrics) => metrics.per_class.map((own) => own.class);

function confusion({ metrics }) {
  const classes = measuredClasses(metrics);
  const name = (label, scope) => h("th", { scope, title: String(label) }, breakable(label));
  const rows = metrics.confusion_matrix.map((counts, actual) => {
    const total = counts.reduce((sum, rows) => sum + rows, 0) || 1;
    const cells = counts.map((rows, predicted) => {
      const shade = h("i", { style: { opacity: rows && 0.12 + (0.38 * rows) / total } });
      return h("td", { class: actual === predicted ? "right" : "wrong" }, shade, h("span", {}, number(rows)));
    });
    return h("tr", {}, name(classes[actual], "row"), cells);
  });
  const head = [
    h("tr", {}, h("td"), h("th", { colspan: classes.length, class: "axis" }, "Predicted")),
    h(
      "tr",
      {},
      h("th", { class: "axis" }, "Actual"),
      classes.map((label) => name(label, "col")),
    ),
  ];
  const matrix = h(
    "table",
    { class: "matrix", style: { minWidth: `${5 + 3 * classes.length}em` } },
    h("thead", {}, head),
    h("tbody", {}, rows),
  );
  return card(
    "Right and wrong",
    "The confusion matrix. Counts on the diagonal are right, and the others are mistakes.",
    scroller("Confusion matrix", matrix),
  );
}

function commonestMistakes({ metrics }) {
  const classes = measuredClasses(metrics);
  const mistakes = metrics.confusion_matrix
    .flatMap((counts, actual) => counts.map((rows, predicted) => ({ actual, predicted, rows })))
    .filter(({ actual, predicted, rows }) => rows > 0 && actual !== predicted)
    .sort((a, b) => b.rows - a.rows)
    .slice(0, MOST_MISTAKES)
    .map(({ actual, predicted, rows }) => [
      count(rows, "row"),
      [breakable(classes[actual]), muted("taken for ", breakable(classes[predicted]))],
    ]);
  const explanation = `The largest errors in the confusion matrix of ${classes.length} classes.`;
  return card("Commonest mistakes", explanation, mistakes.length ? facts(mistakes) : empty("It made none."));
}

function classTable({ metrics }) {
  const classes = measuredClasses(metrics);
  const lines = metrics.per_class
    .map((own, actual) => {
      const mistakes = metrics.confusion_matrix[actual].with(actual, 0);
      const most = Math.max(...mistakes);
      return { ...own, takenFor: most > 0 ? classes[mistakes.indexOf(most)] : null };
    })
    .sort((a, b) => (a.recall ?? 2) - (b.recall ?? 2))
    .map((own) => [
      [breakable(own.class), own.takenFor !== null && muted("most often taken for ", breakable(own.takenFor))],
      number(own.support),
      percent(own.recall),
      percent(own.precision),
    ]);
  const draw = (shown) => table("Classes", ["Class", "Rows", "Found", "Right when said"], shown);
  const element = broadCard(
    "Class by class",
    "Recall and precision: how many of a class's rows it found, and how often it was right to say that class. Worst found first.",
    firstThenAll(lines, CLASSES_AT_FIRST, draw),
  );
  element.classList.add("by-class");
  return element;
}

function roc({ classes, metrics }) {
  const rows = new Map(metrics.per_class.map((own) => [own.class, own.support]));
  const all = metrics.curves.roc;
  const curves =
    classes.length > COLOURS
      ? all.toSorted((a, b) => rows.get(b.class) - rows.get(a.class)).slice(0, CURVES_OF_MANY)
      : all.slice(0, COLOURS);
  const chart = plot("ROC curve", shares("False alarms"), shares("Cases found"));
  chart.line([0, 1], [0, 1], "guide");
  curves.forEach((curve, at) => chart.line(curve.false_positive_rate, curve.true_positive_rate, `c${at}`));
  const explanation = [
    classes.length > COLOURS ? `ROC curves of the ${curves.length} commonest classes.` : "The ROC curve.",
    " Top left is best, and the dashes are guessing.",
  ];
  return card(
    "Finds against false alarms",
    explanation,
    chart.element,
    legend(curves.map((curve) => curve.class)),
  );
}

function calibration({ metrics, positive }) {
  const { predicted, observed, rows } = metrics.curves.calibration_by_count ?? metrics.curves.calibration;
  // Where a class is rare, all its chances are small.
  const ends = [0, Math.max(...predicted, ...observed)];
  const chart = plot(
    "Calibration",
    { ...shares(positive === null ? "Stated chance" : `Stated chance of ${quoted(positive)}`), values: ends },
    { ...shares("How often it was so"), values: ends },
  );
  chart.line(ends, ends, "guide");
  const most = Math.max(...rows);
  predicted.forEach((chance, at) =>
    chart.dot(
      chance,
      observed[at],
      "c0",
      2 + 3 * Math.sqrt(rows[at] / most),
      `${count(rows[at], "row")}: said ${percent(chance)}, was ${percent(observed[at])}`,
    ),
  );
  return card(
    "Can its chances be trusted?",
    "Calibration. Dots on the dashes mean yes; small dots rest on few rows.",
    chart.element,
  );
}

function deciles({ metrics, positive }) {
  const rows = metrics.deciles.map((one) => [
    one.decile,
    number(one.rows),
    percent(one.predicted),
    percent(one.observed),
    number(one.lift),
    percent(one.captured),
  ]);
  return broadCard(
    "Tenth by tenth",
    `The deciles, likeliest to be ${quoted(positive)} first. Gini ${number(metrics.gini)}, KS ${number(metrics.ks)}, Brier score ${number(metrics.brier)}.`,
    table("Deciles", ["Decile", "Rows", "Stated chance", "Was so", "Lift", "Found so far"], rows),
  );
}

function numberCalibration({ metrics, exposure }) {
  const { predicted, observed } = metrics.curves.calibration_by_count;
  const values = [...predicted, ...observed];
  const chart = plot("Calibration", { title: "Mean prediction", values }, { title: "Mean actual", values });
  const ends = [Math.min(...values), Math.max(...values)];
  chart.line(ends, ends, "guide");
  predicted.forEach((mean, at) =>
    chart.dot(mean, observed[at], "c0", 5, `Said ${number(mean)}, was ${number(observed[at])}`),
  );
  const explanation = `Each dot is a tenth of the rows${exposure ? `, for one unit of ${exposure}` : ""}. On the dashes means yes.`;
  return card("Is it right on average?", explanation, chart.element);
}

function predictedActual({ metrics, target }) {
  const { predicted, actual } = metrics.curves.predicted_actual;
  const values = [...predicted, ...actual];
  const chart = plot(
    "Predicted against actual",
    { title: `Actual ${target}`, values },
    { title: "Predicted", values },
    { wide: true },
  );
  const ends = [Math.min(...values), Math.max(...values)];
  chart.line(ends, ends, "guide");
  actual.forEach((value, at) => chart.dot(value, predicted[at], "c0", 2.5));
  return card(
    "Predicted against actual",
    "Each dot is an unseen row. On the dashes is exactly right.",
    chart.element,
  );
}

function residuals({ edges, shares: heights }) {
  const y = { title: "Share of rows", values: [0, ...heights], format: percent };
  const chart = plot("Residuals", { title: "Actual minus predicted", values: [0, ...edges] }, y, {
    wide: true,
  });
  heights.forEach((share, at) => chart.box(edges[at], edges[at + 1], 0, share, "bin c0"));
  chart.line([0, 0], [0, Math.max(...heights)], "guide");
  return card("How far it misses", "The residuals. A narrow heap around zero is good.", chart.element);
}
