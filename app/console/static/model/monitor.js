// How a deployed model is doing: its traffic, its quality on outcomes, and what has drifted.

import { get, v1 } from "../api.js";
import { legend } from "../charts/legend.js";
import { plot } from "../charts/plot.js";
import { fill, h } from "../dom.js";
import { field, select } from "../parts/controls.js";
import { broadCard, card, muted } from "../parts/layout.js";
import { empty, eventually, warnings } from "../parts/states.js";
import { plain } from "../plain.js";
import { count, mainMetrics, metricName, metricValue, number } from "../words.js";
import { driftCards } from "./drift.js";
import { canaryCard, historyCard, retrainCard } from "./releases.js";

const DAY = 86_400_000;
const PERIODS = [7, 30, 90, 365].map((days) => [days, `The last ${days} days`]);
const FEWEST_DAYS_DRAWN = 7;
const HOW_TO_BEGIN =
  "Every prediction is counted. To see how often they were right, have your program give each row an id, and later report what really happened.";
const dayOf = (iso) => Date.parse(iso) / DAY;
const dayName = (day) =>
  new Date(day * DAY).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

export function monitorTab(model, signal) {
  const period = select(PERIODS, 30, { onchange: draw });
  const report = h("div", { class: "stack" });
  function draw() {
    const since = new Date(Date.now() - (period.value - 1) * DAY).toISOString().slice(0, 10);
    const load = async () => figures(model, await get(v1`models/${model.name}/monitor?since=${since}`));
    fill(report, eventually(load));
  }
  draw();
  return [
    h("div", { class: "fields" }, field("Period", period)),
    report,
    retrainCard(model, signal),
    historyCard(model),
  ];
}

function figures(model, seen) {
  const [metric] = mainMetrics(model.task);
  const canary = seen.canary && canaryCard(model, seen.canary, metric);
  if (!seen.predictions)
    return [card("No predictions in this period", null, empty(HOW_TO_BEGIN)), canary];
  return [
    summary(seen, metric),
    canary,
    h("div", { class: "cards" }, trafficCard(seen), qualityCard(seen, metric)),
    driftCards(seen),
  ];
}

function summary(seen, metric) {
  const figure = (value, label) => h("div", {}, h("strong", {}, value), muted(label));
  const quality = (source, label) =>
    source && figure(metricValue(metric, source[metric]), `${metricName(metric)}, ${label}`);
  const title = seen.alerts.length ? count(seen.alerts.length, "alert") : "No alerts";
  const explanation = `Alerts are about the latest days of version ${seen.version}, and allow for chance.`;
  return h(
    "section",
    { class: "card stack" },
    h(
      "div",
      { class: "verdict" },
      h("div", {}, h("h2", {}, title), seen.version && muted(explanation)),
      h(
        "div",
        { class: "figures many" },
        figure(number(seen.predictions), "Predictions"),
        seen.abstained > 0 && figure(number(seen.abstained), "Abstained"),
        figure(number(seen.outcomes), "Outcomes"),
        quality(seen.metrics, "live"),
        quality(seen.estimated, "estimated"),
        quality(seen.validated, "validated"),
      ),
    ),
    warnings(seen.alerts),
    seen.warnings.map(({ message }) => muted(plain(message))),
  );
}

function daily(label, { days, until }, yAxis) {
  const last = dayOf(until);
  const first = Math.min(dayOf(days[0].day), last - FEWEST_DAYS_DRAWN);
  const xAxis = {
    title: "Day of the prediction, in UTC",
    values: [first - 0.5, last + 0.5],
    format: dayName,
  };
  return plot(label, xAxis, yAxis, { wide: true, tight: true });
}

function trafficCard(seen) {
  const most = Math.max(5, ...seen.days.map(({ predictions }) => predictions));
  const chart = daily("Traffic", seen, { title: "Rows", values: [0, 1.1 * most] });
  for (const { day, predictions, outcomes } of seen.days) {
    const at = dayOf(day);
    chart.box(at - 0.45, at + 0.45, 0, predictions, "bin faint");
    if (outcomes) chart.box(at - 0.45, at + 0.45, 0, outcomes, "bin c0");
  }
  const key = legend(["With an outcome", "Without"], ["c0", "faint"]);
  return broadCard("Traffic", "The rows that it answered each day.", chart.element, key);
}

function qualityCard(seen, metric) {
  const series = [
    ["metrics", "Live, on outcomes", "c0"],
    ["estimated", "Estimated by the model", "c1"],
    ["validated", "Validated", "faint"],
  ]
    .map(([source, label, colour]) => {
      const days = seen.days.filter((day) => typeof day[source]?.[metric] === "number");
      return { source, label, colour, days, values: days.map((day) => day[source][metric]) };
    })
    .filter(({ days }) => days.length);
  const title = `${metricName(metric)} by day`;
  if (series.every(({ source }) => source === "validated"))
    return broadCard(title, null, empty(HOW_TO_BEGIN));
  const values = series.flatMap((one) => one.values);
  const room = Math.max(0.1 * (Math.max(...values) - Math.min(...values)), 0.02 * Math.max(...values));
  const top = Math.min(Math.max(...values) + room, metric === "accuracy" ? 1 : Infinity);
  const chart = daily(title, seen, {
    title: metricName(metric),
    values: [Math.max(0, Math.min(...values) - room), top],
    format: (value) => metricValue(metric, value),
  });
  for (const { source, label, colour, days, values: heights } of series) {
    const across = days.map(({ day }) => dayOf(day));
    if (source === "validated") {
      chart.segments(
        across.map((at, place) => [-0.5, 0.5].map((side) => [at + side, heights[place]])),
        colour,
      );
      continue;
    }
    chart.line(across, heights, colour);
    days.forEach((day, place) => {
      const hint = `${day.day}. ${label}: ${metricValue(metric, heights[place])} of ${count(day[source].rows, "row")}`;
      chart.dot(across[place], heights[place], colour, 3.5, hint);
    });
  }
  const key = legend(
    series.map(({ label }) => label),
    series.map(({ colour }) => colour),
  );
  return broadCard(title, "A day with few outcomes may be far off by chance.", chart.element, key);
}
