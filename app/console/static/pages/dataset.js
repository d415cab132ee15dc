// A dataset: what it holds, how it was read, and the way on to a model.

import { address } from "../addresses.js";
import { call, get, v1 } from "../api.js";
import { h } from "../dom.js";
import { button, downloadLink } from "../parts/controls.js";
import { card, details, heading, muted } from "../parts/layout.js";
import { warnings } from "../parts/states.js";
import { firstRows } from "../parts/tables.js";
import { dropZone, sendFile } from "../uploading.js";
import { count, moment } from "../words.js";
import { columnCards } from "./columns.js";
import { readingOptions, reread } from "./reading-options.js";
import { trainingForm } from "./training.js";

export async function datasetPage(id, signal) {
  const dataset = await get(v1`datasets/${id}`);
  document.title = `${dataset.name} · Plainfit`;
  const columns = columnCards(dataset);
  const size = `${count(dataset.rows, "row")} and ${count(dataset.columns.length, "column")}`;
  return [
    heading(dataset.name, `${size}, added ${moment(dataset.created_at)}`, actions(dataset)),
    warnings(dataset.warnings, ({ remedy }) => remedyButton(dataset, remedy, signal)),
    dataset.read_as && details("Was the file read wrongly?", readingOptions(dataset, signal)),
    details("Add rows from another file", appending(dataset, signal)),
    card("Train a model", null, trainingForm(dataset, columns, signal)),
    h(
      "div",
      {},
      h("h2", {}, "Columns"),
      muted(
        "Untick what will not be known when you predict. Change a type if it is wrong: a postcode is a category, not a number.",
      ),
    ),
    columns.element,
    card(
      "First rows",
      null,
      firstRows(
        "First rows",
        dataset.id,
        dataset.columns.map(({ name }) => name),
      ),
    ),
  ];
}

function remedyButton(dataset, remedy, signal) {
  if (remedy?.step !== "reread") return null;
  const options = Object.entries(remedy.set).map(([name, value]) => `${name}=${value}`);
  return button(`Read it again with ${options.join(", ")}`, () => reread(dataset, remedy.set, signal));
}

function appending(dataset, signal) {
  const progress = h("div", { class: "stack" });
  async function take(file) {
    const longer = await sendFile(file, {}, progress, signal, null, dataset);
    if (longer) location.hash = address("datasets", longer.id);
  }
  return [
    muted("You get a new dataset of the same name, with the new rows last. This one stays as it is."),
    dropZone("Drop a file with the same columns", take),
    progress,
  ];
}

function actions(dataset) {
  async function remove() {
    if (!confirm(`Delete the dataset ${dataset.name}? Its models keep working.`)) return;
    await call("DELETE", v1`datasets/${dataset.id}`);
    location.hash = address();
  }

  return h(
    "div",
    { class: "actions" },
    downloadLink(dataset.id, "Download"),
    button("Delete", remove, "danger"),
  );
}
