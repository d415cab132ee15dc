// Which columns have moved since training, and how.

import { shareBars } from "../charts/bars.js";
import { legend } from "../charts/legend.js";
import { fill, h } from "../dom.js";
import { field, select } from "../parts/controls.js";
import { broadCard, muted } from "../parts/layout.js";
import { count, percent, quoted } from "../words.js";

const MOST_COLUMNS = 15;
// A full bar stands for at least this index, so that calm columns look calm.
const LARGE_DRIFT = 0.5;
const [SOME_SHIFT, LARGE_SHIFT] = [0.1, 0.25];

function indexBars(indexes, noteOf) {
  const largest = Math.max(LARGE_DRIFT, ...indexes.map(({ index }) => index));
  return shareBars(
    indexes.map((one) => ({
      label: one.name,
      note: noteOf(one),
      share: one.index / largest,
      text: one.index.toFixed(2),
      colour: noteOf(one) ? "c1" : "faint",
    })),
  );
}

/** Drift counts every readable row, where training's shares are of the rows that it kept. */
function leftOutInTraining({ rows, failed_rows: failed, metrics, warnings }, dropsGaps) {
  const target = warnings.find(({ code }) => code === "missing_target")?.column;
  const kinds = [
    target && `${count(rows - failed - metrics.rows, "row")} with no ${quoted(target)} or no weight`,
    dropsGaps && "any rows with an empty cell",
  ].filter(Boolean);
  return (
    kinds.length > 0 &&
    `This counts ${kinds.join(", and ")}. Training left such rows out, so they alone can show as a shift, even in the training file. Evaluate without them to tell.`
  );
}

/** Of an evaluation, which has the indexes alone. */
export function driftOfFile(result, dropsGaps) {
  const { drift, prediction_drift: ofPredictions } = result;
  const columns = Object.entries(drift)
    .map(([name, index]) => ({ name, index }))
    .sort((a, b) => b.index - a.index);
  const predictions = typeof ofPredictions === "number" && { name: "Its predictions", index: ofPredictions };
  const shown = [...columns.slice(0, MOST_COLUMNS), predictions].filter(Boolean);
  const shifted = columns.filter(({ index }) => index >= SOME_SHIFT).length;
  const calm = predictions.index >= SOME_SHIFT ? "only its predictions shifted" : "no column shifted";
  const finding = shifted ? `${shifted} of ${count(columns.length, "column")} shifted` : calm;
  const shift = ({ index }) => index >= SOME_SHIFT && (index > LARGE_SHIFT ? "a large shift" : "some shift");
  const caution = shown.some(shift) && leftOutInTraining(result, dropsGaps);
  return (
    shown.length > 0 &&
    h(
      "section",
      { class: "stack", "aria-label": "Drift" },
      h(
        "div",
        {},
        h("h3", {}, `Drift: ${finding}`),
        muted(
          `Each bar is the population stability index against training. Under ${SOME_SHIFT} is calm, and a few hundred rows or fewer can pass that by chance.`,
        ),
      ),
      caution && h("p", { class: "caution" }, caution),
      indexBars(shown, shift),
    )
  );
}

export function driftCards({ drift, prediction_drift: ofPredictions, alerts, ...seen }) {
  const isAlerted = (name, ofPrediction) =>
    alerts.some(({ code, column }) => (ofPrediction ? code === "prediction_drift" : column === name));
  const columns = Object.entries(seen.distributions)
    .map(([name, bins]) => ({ name, bins, index: drift[name], alerted: isAlerted(name) }))
    .sort((a, b) => b.index - a.index);
  const predictions = ofPredictions !== null && {
    name: "Its predictions",
    bins: seen.prediction_distribution,
    index: ofPredictions,
    alerted: isAlerted(null, true),
  };
  const all = [...columns, predictions].filter(Boolean);
  if (!all.length) return null;
  const shown = [...columns.slice(0, MOST_COLUMNS), predictions].filter(Boolean);
  const bars = indexBars(shown, ({ alerted }) => alerted && "has an alert");
  const picture = h("div", { class: "stack" });
  const choice = select(
    all.map(({ name }, at) => [at, name]),
    0,
    { onchange: draw },
  );
  function draw() {
    fill(picture, legend(["In training", "Now"], ["faint", "c0"]), pairedBars(all[choice.value].bins));
  }
  draw();
  const explanation = `The population stability index of the whole period, against the training of version ${seen.version}. Under 0.1 is calm, and few rows make it high by chance.`;
  return h(
    "div",
    { class: "cards" },
    broadCard("Drift by column", explanation, bars),
    broadCard("Then and now", "The share of the rows in each bin.", field("Column", choice), picture),
  );
}

function pairedBars(bins) {
  const largest = Math.max(...bins.flatMap(({ training, now }) => [training, now]));
  const bar = (share, colour) =>
    h("i", { class: `bar ${colour}`, style: { width: `${(100 * share) / largest}%` } });
  return h(
    "ul",
    { class: "bars paired" },
    bins.map(({ bin, training, now }) =>
      h(
        "li",
        {},
        h("span", { class: "label", title: bin }, h("span", {}, bin)),
        h("span", { class: "track" }, bar(training, "faint"), bar(now, "c0")),
        h("span", { class: "value" }, `${percent(training)} → ${percent(now)}`),
      ),
    ),
  );
}
