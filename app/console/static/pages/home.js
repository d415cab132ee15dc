import { address } from "../addresses.js";
import { ROOT, send, v1 } from "../api.js";
import { breakable } from "../charts/names.js";
import { h } from "../dom.js";
import { button } from "../parts/controls.js";
import { card, heading, link } from "../parts/layout.js";
import { listing } from "../parts/tables.js";
import { dropZone, sendFile } from "../uploading.js";
import { count, mainMetrics, method, metricName, metricValue, moment, NONE } from "../words.js";
import { provenance, shortId } from "./namesakes.js";
import { refusedFile } from "./reading-options.js";

export function homePage(signal) {
  const progress = h("div", { class: "stack" });
  async function take(file) {
    // Each upload has a place of its own, so that a second does not hide the first.
    for (const ended of progress.querySelectorAll(":scope > :not(:has(progress))")) ended.remove();
    const place = progress.appendChild(h("div", { class: "stack" }));
    async function attempt(options) {
      const dataset = await sendFile(file, options, place, signal, refusedFile(options, attempt));
      if (dataset) location.hash = address("datasets", dataset.id);
    }
    await attempt({});
  }
  async function takeSample() {
    const sample = await send(`${ROOT}console/penguins.csv`);
    await take(new File([await sample.blob()], "penguins.csv"));
  }
  return [
    heading(
      "From a table to a model you can explain",
      "Upload a file, say which column to predict, and see how well that works and why.",
    ),
    h(
      "section",
      { class: "stack" },
      dropZone("Drop a file here", take, button("Try the penguins sample", takeSample)),
      progress,
    ),
    card("Models", null, models()),
    card("Datasets", null, datasets()),
  ];
}

function headline({ task, metrics }) {
  const [metric] = mainMetrics(task);
  return metrics ? `${metricName(metric)} ${metricValue(metric, metrics[metric])}` : NONE;
}

const models = () =>
  listing({
    url: v1`models`,
    label: "Models",
    titles: ["Name", "Predicts", "On unseen rows", "Method", "Version"],
    cells: (model) => [
      link(
        address("models", model.aliases.includes("live") ? model.name : `${model.name}@${model.version}`),
        breakable(model.name),
      ),
      breakable(model.target),
      headline(model),
      method(model.algorithm),
      model.version,
    ],
    whenEmpty: "No models yet. Upload a file to train the first.",
  });

const datasets = () =>
  listing({
    url: v1`datasets`,
    label: "Datasets",
    titles: ["Name", "Size", "Added", "How"],
    cells: (dataset) => [
      [link(address("datasets", dataset.id), breakable(dataset.name)), " ", shortId(dataset)],
      `${count(dataset.rows, "row")}, ${count(dataset.columns.length, "column")}`,
      moment(dataset.created_at),
      h("span", { class: "wrapped" }, provenance(dataset)),
    ],
    whenEmpty: "No datasets yet. Each file that you upload is kept here.",
  });
