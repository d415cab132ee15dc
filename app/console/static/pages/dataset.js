// A dataset: what it holds, how it was read, and the way on to a model.

import { address } from "../addresses.js";
import { call, get, v1 } from "../api.js";
import { h } from "../dom.js";
import { button, downloadLink } from "../parts/controls.js";
import { card, details, heading, muted } from "../parts/layout.js";
import { warnings } from "../parts/states.js";
import { firstRows } from "../parts/tables.js";
import { files } from "../uploading.js";
import { count, moment } from "../words.js";
import { columnCards } from "./columns.js";
import { readingOptions } from "./reading-options.js";
import { trainingForm } from "./training.js";

export async function datasetPage(id, signal) {
  const dataset = await get(v1`datasets/${id}`);
  document.title = `${dataset.name} · Plainfit`;
  const columns = columnCards(dataset);
  const size = `${count(dataset.rows, "row")} and ${count(dataset.columns.length, "column")}`;
  return [
    heading(dataset.name, `${size}, added ${moment(dataset.created_at)}`, actions(dataset)),
    warnings(dataset.warnings),
    files.has(dataset.id) &&
      details("Was the file read wrongly?", readingOptions(files.get(dataset.id), dataset.read_as, signal)),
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
