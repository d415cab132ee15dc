// A prediction for every row of a file.

import { call, get, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { check, checkbox, downloadLink, field } from "../parts/controls.js";
import { card } from "../parts/layout.js";
import { eventually, failure, warnings } from "../parts/states.js";
import { firstRows } from "../parts/tables.js";
import { dropZone, sendFile } from "../uploading.js";
import { watch } from "../watching.js";
import { count } from "../words.js";

export function scoreTab(model, signal) {
  const [keep, asTyped, explain] = [checkbox(true), checkbox(false), checkbox(false)];
  const reasons = h("input", { type: "number", min: 0, max: 100, value: model.points ? 4 : 0 });
  const progress = h("div", { class: "stack" });
  async function take(file) {
    const dataset = await sendFile(file, {}, progress, signal);
    if (!dataset) return;
    const request = {
      dataset: dataset.id,
      keep: keep.checked ? dataset.columns.map(({ name }) => name) : [],
      as_typed: asTyped.checked,
      explain: explain.checked,
      reasons: Number(reasons.value) || undefined,
    };
    try {
      const job = await call("POST", v1`models/${model.ref}/score`, request);
      fill(
        progress,
        warnings(dataset.warnings),
        watch(job, signal, ({ result }) => scoredFile(result)),
      );
    } catch (error) {
      fill(progress, failure(error));
    }
  }
  return card(
    "Predict every row of a file",
    "Its columns need the names that they had in training. You get it back with a column of predictions.",
    check("Keep the file's own columns", keep),
    check("Keep their cells exactly as they were typed", asTyped),
    check("Add the reasons for each row", explain),
    h("div", { class: "fields" }, field("Columns of main reasons", reasons)),
    dropZone("Drop a file to score", take),
    progress,
  );
}

export function scoredFile({ dataset, rows, failed_rows: failed, errors, warnings: notices }) {
  const summary = `Scored ${count(rows - failed, "row")}.${failed ? ` ${count(failed, "row")} could not be read; the column error says why.` : ""}`;
  async function preview() {
    const { columns } = await get(v1`datasets/${dataset}`);
    const others = columns.map(({ name }) => name).filter((name) => name !== "prediction");
    return firstRows("First predictions", dataset, ["prediction", ...others]);
  }
  return [
    h(
      "div",
      { class: "spread" },
      h("strong", { role: "status" }, summary),
      downloadLink(dataset, "Download CSV", "primary"),
    ),
    warnings([...errors, ...notices]),
    eventually(preview),
  ];
}
