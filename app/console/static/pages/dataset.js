// A dataset: what it holds, how it was read, and the way on to a model.

import { address } from "../addresses.js";
import { call, get, v1 } from "../api.js";
import { h } from "../dom.js";
import { trainingData } from "../model/origin.js";
import { button, downloadLink } from "../parts/controls.js";
import { card, details, heading, link, muted } from "../parts/layout.js";
import { failure, warnings } from "../parts/states.js";
import { firstRows } from "../parts/tables.js";
import { dropZone, sendFile } from "../uploading.js";
import { count, moment } from "../words.js";
import { DATASET_GONE, startingPoint } from "./drafts.js";
import { jobTitle } from "./jobs.js";
import { namesakes, provenance, shortId } from "./namesakes.js";
import { rereadButton, rereadForm } from "./reading-options.js";
import { trainingSection } from "./training.js";

/** With `ref`, the form is filled from that version, and then from the fields that `changes` holds as JSON. */
export async function datasetPage(id, signal, ref, changes) {
  const version = ref && (await get(v1`models/${ref}`));
  // A link to train again can outlive the dataset, in the history or on a page left open.
  const dataset = await (version ? trainingData({ dataset: id }) : get(v1`datasets/${id}`));
  if (!dataset) return [heading(ref, DATASET_GONE), h("p", {}, link(address(), "Upload a file"))];
  const uses = await get(v1`datasets/${id}/uses`);
  const others = await namesakes(dataset, () => remove(dataset));
  document.title = `${dataset.name} · Plainfit`;
  const size = `${count(dataset.rows, "row")} and ${count(dataset.columns.length, "column")}`;
  const isPlainUpload = dataset.origin === "upload" && !Object.keys(dataset.options ?? {}).length;
  const names = dataset.columns.map(({ name }) => name);
  return [
    heading(
      dataset.name,
      [
        `${size}, added ${moment(dataset.created_at)}. `,
        !isPlainUpload && `${provenance(dataset)}. `,
        others.list && shortId(dataset),
      ],
      h(
        "div",
        { class: "actions" },
        downloadLink(dataset.id, "Download"),
        button("Delete", () => remove(dataset), "danger"),
      ),
    ),
    others.repeat,
    warnings(dataset.warnings, rereadButton(dataset, signal)),
    others.list,
    dataset.options && details("Was the file read wrongly?", rereadForm(dataset, signal)),
    details("Add rows from another file", appending(dataset, signal)),
    trainingSection(
      dataset,
      startingPoint(dataset, version, changes),
      { version, models: uses.models },
      signal,
    ),
    card("First rows", null, firstRows("First rows", dataset.id, names)),
  ];
}

function appending(dataset, signal) {
  const progress = h("div", { class: "stack" });
  // Such a remedy is for the rows that are here already, unless it is about the new file's layout.
  const help = (error) => failure(error, null, error.column && rereadButton(dataset, signal));
  async function take(file) {
    const place = progress.appendChild(h("div", { class: "stack" }));
    const longer = await sendFile(file, {}, place, signal, help, dataset);
    if (longer) location.hash = address("datasets", longer.id);
  }
  return [
    muted("You get a new dataset of the same name, with the new rows last. This one stays as it is."),
    dropZone("Drop a file with the same columns", take),
    progress,
  ];
}

async function remove(dataset) {
  const { models, aliases = {}, jobs } = await get(v1`datasets/${dataset.id}/uses`);
  const versions = [...new Set([...Object.keys(aliases), ...models])].map((ref) =>
    aliases[ref] ? `${ref} (${aliases[ref].join(", ")})` : ref,
  );
  const question = [
    `Delete the dataset ${dataset.name}, added ${moment(dataset.created_at)}?`,
    models.length
      ? `These models were trained on it: ${versions.join(", ")}. They keep predicting, but cannot be trained on it again.`
      : "No model was trained on it.",
    jobs.length > 0 && `These jobs still need it, and may fail: ${jobs.map(jobTitle).join(", ")}.`,
  ];
  if (!confirm(question.filter(Boolean).join("\n\n"))) return;
  await call("DELETE", v1`datasets/${dataset.id}`);
  location.hash = address();
}
