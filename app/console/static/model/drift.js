// Which columns have moved since training, and how.

import { shareBars } from "../charts/bars.js";
import { legend } from "../charts/legend.js";
import { fill, h } from "../dom.js";
import { field, select } from "../parts/controls.js";
import { broadCard } from "../parts/layout.js";
import { percent } from "../words.js";

const MOST_COLUMNS = 15;
// A full bar stands for at least this index, so that calm columns look calm.
const LARGE_DRIFT = 0.5;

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
  const largest = Math.max(LARGE_DRIFT, ...shown.map(({ index }) => index));
  const bars = shareBars(
    shown.map(({ name, index, alerted }) => ({
      label: name,
      note: alerted && "has an alert",
      share: index / largest,
      text: index.toFixed(2),
      colour: alerted ? "c1" : "faint",
    })),
  );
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
