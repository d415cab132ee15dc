// Having a file read with the visitor's say in how.

import { address } from "../addresses.js";
import { call, v1 } from "../api.js";
import { h } from "../dom.js";
import { button, field, form, select, submit } from "../parts/controls.js";
import { details, muted } from "../parts/layout.js";
import { failure } from "../parts/states.js";
import { remedyInWords } from "../remedies.js";

const SPELLED = {
  delimiter: { ",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space" },
  decimal: { ".": "point", ",": "comma" },
};

/** The fields alone, filled from the options `given`. `values()` gives those that are set, for a query.
 * With `readAs`, the fields that its format lacks are left out. */
export function readingFields(given = {}, readAs = null) {
  const start = (name) => String(SPELLED[name]?.[given[name]] ?? given[name] ?? "");
  function choice(name, ...options) {
    const isListed = !start(name) || options.some((option) => [option].flat()[0] === start(name));
    return select([["", "Work it out"], ...options, ...(isListed ? [] : [start(name)])], start(name), {
      name,
    });
  }
  const text = (name, placeholder, more) => h("input", { name, placeholder, value: start(name), ...more });
  const suits = (...formats) => !readAs || formats.includes(readAs.format);
  const element = h(
    "div",
    { class: "fields" },
    field("Also means empty", text("missing", "such as -999, unknown")),
    field("Types", text("types", "such as zip:category")),
    field("Decimal mark", choice("decimal", ["point", "1.5"], ["comma", "1,5"])),
    field("01/02/2024 is", choice("day_first", ["true", "1 February"], ["false", "January 2"])),
    field("First row", choice("header", ["true", "Names the columns"], ["false", "Is data"])),
    field("Column names", text("columns", "such as label, message")),
    field("Lines above the table", text("skip_rows", null, { type: "number", min: 0 })),
    suits("csv") && field("Separator", choice("delimiter", ...Object.values(SPELLED.delimiter))),
    suits("csv") && field("Quote mark", choice("quote", '"', "'", "none")),
    suits("csv", "json", "jsonl") && field("Encoding", text("encoding", readAs?.encoding)),
    suits("xlsx") && field("Sheet", text("sheet", readAs?.sheet)),
    field(
      "Kind of file",
      choice(
        "format",
        ["csv", "Delimited text"],
        ["xlsx", "Excel"],
        ["parquet", "Parquet"],
        ["json", "JSON"],
        ["jsonl", "JSON Lines"],
      ),
    ),
  );
  const controls = [...element.querySelectorAll("[name]")];
  const values = () =>
    Object.fromEntries(controls.filter(({ value }) => value).map(({ name, value }) => [name, value]));
  return { element, values };
}

export async function reread(dataset, options, signal) {
  const url = `${v1`datasets/${dataset.id}/reread`}?${new URLSearchParams(options)}`;
  // Not aborted on leaving: the service would finish all the same.
  const { id } = await call("POST", url);
  if (!signal?.aborted) location.hash = address("datasets", id);
}

/** For `warnings` and `failure`: the button of a remedy that reads the dataset again. */
export const rereadButton = (dataset, signal) => (notice) =>
  notice.remedy?.step === "reread" &&
  dataset.options &&
  button(remedyInWords(notice), () => reread(dataset, notice.remedy.set, signal));

/** It shows every option in force, so what it holds is all that applies. */
export function rereadForm(dataset, signal) {
  const { element, values } = readingFields(dataset.options, dataset.read_as);
  const name = h("input", { name: "name", required: true, maxlength: 200, value: dataset.name });
  element.append(field("Name of the new dataset", name));
  return form(
    () => reread(dataset, { ...values(), name: name.value, fresh: true }, signal),
    element,
    submit("Read it again, as a new dataset"),
    muted("This one stays as it is."),
  );
}

/** The `help` of `sendFile` for a file that was refused under the options `given`. `send` tries others. */
export const refusedFile = (given, send) => (error) => {
  const { element, values } = readingFields(given);
  const types = (set) => [given.types, set.types].filter(Boolean).join(",");
  const mend = ({ remedy: { set } }) =>
    button(remedyInWords(error), () => send({ ...given, ...set, ...(set.types && { types: types(set) }) }));
  const choices = details(
    "Say how to read this file",
    form(() => send(values()), element, submit("Read it again")),
  );
  choices.open = Object.keys(given).length > 0;
  return [failure(error, null, mend), choices];
};
