// A dataset: what it holds, how it was read, and the way on to a model.

import { call, get, v1 } from "../api.js";
import { h } from "../dom.js";
import {
  address,
  button,
  card,
  details,
  eventually,
  field,
  form,
  heading,
  muted,
  records,
  select,
  submit,
  warnings,
} from "../parts.js";
import { files, sendFile } from "../uploading.js";
import { count, moment } from "../words.js";
import { columnCards } from "./columns.js";
import { trainingForm } from "./training.js";

export async function datasetPage(id, signal) {
  const dataset = await get(v1`datasets/${id}`);
  document.title = `${dataset.name} · Plainfit`;
  const columns = columnCards(dataset);
  const size = `${count(dataset.rows, "row")} and ${count(dataset.columns.length, "column")}`;
  return [
    heading(dataset.name, `${size}, added ${moment(dataset.created_at)}`, actions(dataset)),
    warnings(dataset.warnings),
    files.has(dataset.id) && details("Was the file read wrongly?", rereading(dataset, signal)),
    card("Train a model", null, trainingForm(dataset, columns)),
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
      eventually(() => firstRows(dataset)),
    ),
  ];
}

function actions(dataset) {
  async function remove() {
    if (!confirm(`Delete the dataset ${dataset.name}? Its models keep working.`)) return;
    await call("DELETE", v1`datasets/${dataset.id}`);
    location.hash = address();
  }
  const download = h(
    "a",
    { class: "button", href: v1`datasets/${dataset.id}/download`, download: true },
    "Download",
  );
  return h("div", { class: "actions" }, download, button("Delete", remove, "danger"));
}

async function firstRows(dataset) {
  const { items } = await get(v1`datasets/${dataset.id}/rows?limit=8`);
  return records(
    "First rows",
    dataset.columns.map((column) => column.name),
    items,
  );
}

function rereading(dataset, signal) {
  const choice = (name, ...options) => select([["", "Work it out"], ...options], "", { name });
  const text = (name, placeholder) => h("input", { name, placeholder });
  const progress = h("div", { class: "stack" });
  async function reread() {
    const options = [...new FormData(element)].filter(([, value]) => value);
    const again = await sendFile(files.get(dataset.id), options, progress, signal);
    if (again) location.hash = address("datasets", again.id);
  }
  const element = form(
    reread,
    h(
      "div",
      { class: "fields" },
      field("First row", choice("header", ["true", "Names the columns"], ["false", "Is data"])),
      field("Column names", text("columns", "label, message")),
      field("Separator", choice("delimiter", "comma", "semicolon", "tab", "bar", "space")),
      field("Decimal mark", choice("decimal", ["point", "1.5"], ["comma", "1,5"])),
      field("01/02/2024 is", choice("day_first", ["true", "1 February"], ["false", "January 2"])),
      field("Also means empty", text("missing", "-999, unknown")),
      field("Quote mark", choice("quote", '"', "'", "none")),
      field("Types", text("types", "zip:category")),
      field("Lines above the table", h("input", { name: "skip_rows", type: "number", min: 0 })),
      dataset.read_as.format === "xlsx"
        ? field("Sheet", text("sheet", dataset.read_as.sheet))
        : field("Encoding", text("encoding", dataset.read_as.encoding)),
    ),
    submit("Read it again, as a new dataset"),
    progress,
  );
  return element;
}
