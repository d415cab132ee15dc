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

const SPELLED = { ",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space" };

/** The fields alone, filled from the options `given`. `values()` gives those that are set, for a query. */
export function readingFields(given = {}) {
  const start = (name) => String((name === "delimiter" && SPELLED[given[name]]) || (given[name] ?? ""));
  function choice(name, ...options) {
    const isListed = !start(name) || options.some((option) => [option].flat()[0] === start(name));
    return select([["", "Work it out"], ...options, ...(isListed ? [] : [start(name)])], start(name), { name });
  }
  const text = (name, placeholder, more) => h("input", { name, placeholder, value: start(name), ...more });
  const element = h(
    "div",
    { class: "fields" },
    field("First row", choice("header", ["true", "Names the columns"], ["false", "Is data"])),
    field("Column names", text("columns", "label, message")),
    field("Separator", choice("delimiter", ...Object.values(SPELLED))),
    field("Decimal mark", choice("decimal", ["point", "1.5"], ["comma", "1,5"])),
    field("01/02/2024 is", choice("day_first", ["true", "1 February"], ["false", "January 2"])),
    field("Also means empty", text("missing", "-999, unknown")),
    field("Quote mark", choice("quote", '"', "'", "none")),
    field("Types", text("types", "zip:category")),
    field("Lines above the table", text("skip_rows", null, { type: "number", min: 0 })),
    field("Sheet", text("sheet")),
    field("Encoding", text("encoding")),
  );
  const controls = [...element.querySelectorAll("[name]")];
  const values = () => Object.fromEntries(controls.filter(({ value }) => value).map(({ name, value }) => [name, value]));
  return { element, values };
}

/** `source` is a dataset, or a file that was refused. */
export function readingOptions(source, signal) {
  const { element, values } = readingFields();
  const progress = h("div", { class: "stack" });
  async function readAgain() {
    if (source.read_as) return reread(source, values(), signal);
    const again = await sendFile(source, values(), progress, signal);
    if (again) location.hash = address("datasets", again.id);
  }
  return form(readAgain, element, submit(source.read_as ? "Read it again, as a new dataset" : "Read it again"), progress);
}
