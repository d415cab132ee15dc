// A form that has a file read again, with the visitor's say in how.

import { address } from "../addresses.js";
import { call, v1 } from "../api.js";
import { h } from "../dom.js";
import { field, form, select, submit } from "../parts/controls.js";
import { sendFile } from "../uploading.js";

export async function reread(dataset, options, signal) {
  const url = `${v1`datasets/${dataset.id}/reread`}?${new URLSearchParams(options)}`;
  location.hash = address("datasets", (await call("POST", url, undefined, signal)).id);
}

/** `source` is a dataset, or a file that was refused. */
export function readingOptions(source, signal) {
  const readAs = source.read_as;
  const choice = (name, ...options) => select([["", "Work it out"], ...options], "", { name });
  const text = (name, placeholder) => h("input", { name, placeholder });
  const progress = h("div", { class: "stack" });
  async function readAgain() {
    const options = [...new FormData(element)].filter(([, value]) => value);
    if (readAs) return reread(source, options, signal);
    const again = await sendFile(source, options, progress, signal);
    if (again) location.hash = address("datasets", again.id);
  }
  const element = form(
    readAgain,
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
      readAs?.format === "xlsx"
        ? field("Sheet", text("sheet", readAs.sheet))
        : field("Encoding", text("encoding", readAs?.encoding)),
    ),
    submit(readAs ? "Read it again, as a new dataset" : "Read it again"),
    progress,
  );
  return element;
}
