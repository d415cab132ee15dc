// Pictures of how a model was chosen and fitted.

import { shareBars } from "../charts/bars.js";
import { legend } from "../charts/legend.js";
import { plot } from "../charts/plot.js";
import { card } from "../parts/layout.js";
import { higherIsBetter, metricName, number } from "../words.js";
import { fittedMethod, settings } from "./methods.js";

export const fittingCards = ({ leaderboard, learning_curve: curves, diagnostics, metrics }) => [
  leaderboard?.length > 0 && candidates(leaderboard),
  curves?.some(({ points }) => points.length > 1) && learning(curves, metrics?.baseline),
  diagnostics.loss_curve?.length > 1 && loss(diagnostics),
];

const direction = (metric) =>
  `${metricName(metric)}: ${higherIsBetter(metric) ? "higher" : "lower"} is better.`;

function candidates(entries) {
  const largest = Math.max(...entries.map(({ score }) => score ?? 0)) || 1;
  const bars = entries.map((entry) => ({
    label: fittedMethod(entry),
    note: [
      entry.chosen && "Chosen",
      settings(entry),
      entry.ngrams > 1 && "word pairs",
      entry.characters && "parts of words",
      entry.error && "could not be fitted",
    ]
      .filter(Boolean)
      .join(" · "),
    share: (entry.score ?? 0) / largest,
    text: number(entry.score),
    colour: entry.chosen ? "c0" : "faint",
  }));
  const tie = !entries[0].chosen && " The chosen one is simpler than the best, and within luck of it.";
  return card(
    "Methods that were tried",
    [`The leaderboard. ${direction(entries[0].metric)}`, tie],
    shareBars(bars),
  );
}

/** A fit on a handful of rows can be so bad that its point would flatten all the others. */
function withoutWildStart({ metric, points }, baseline) {
  const known = points.filter(({ score }) => score !== null);
  const start = known.findIndex(({ score }) => score <= 2 * baseline?.[metric]);
  return higherIsBetter(metric) || start < 0 || start > known.length - 3 ? known : known.slice(start);
}

function learning(all, baseline) {
  const curves = all.map((curve) => ({ ...curve, points: withoutWildStart(curve, baseline) }));
  const along = (points, name) => points.map((point) => point[name]);
  const points = curves.flatMap((curve) => curve.points);
  const { metric } = curves[0];
  const x = { title: "Training rows", values: [0, ...along(points, "rows")] };
  const chart = plot("Learning curve", x, { title: metricName(metric), values: along(points, "score") });
  curves.forEach((curve, at) =>
    chart.line(along(curve.points, "rows"), along(curve.points, "score"), `c${at}`),
  );
  const methods = curves.map(fittedMethod);
  const named = (own, at) => {
    const isRepeated = methods.indexOf(methods[at]) < methods.lastIndexOf(methods[at]);
    return methods[at] + (isRepeated && settings(own) ? ` (${settings(own)})` : "");
  };
  const explanation = `The learning curve. ${direction(metric)} A line that has gone flat says no.`;
  return card("Would more rows help?", explanation, chart.element, legend(curves.map(named)));
}

function loss({ loss_curve: values, converged }) {
  const steps = values.map((_, at) => at / (values.length - 1));
  const x = {
    title: "Progress of the fit",
    values: steps,
    format: (share) => ({ 0: "start", 1: "end" })[share] ?? "",
  };
  // A kernel SVM climbs its dual instead.
  const title = values.at(-1) > values[0] ? "Objective" : "Loss";
  const chart = plot("Loss curve", x, { title, values: [0, ...values] });
  chart.line(steps, values, "c0");
  const outcome = converged
    ? "Yes: more steps would not have helped."
    : "No: it stopped while it was still changing.";
  return card("Did the fit settle?", `The ${title.toLowerCase()} curve. ${outcome}`, chart.element);
}
