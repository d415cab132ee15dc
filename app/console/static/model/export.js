// The model as a file that works without this service.

import { send, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { button, copyable, field, form, select } from "../parts/controls.js";
import { card, muted } from "../parts/layout.js";
import { failure, loading } from "../parts/states.js";
import { quoted } from "../words.js";
import { abilitiesOf } from "./abilities.js";
import { reasonsChoice } from "./scoring.js";

const DIALECTS = ["postgres", "sqlite", "duckdb", "bigquery"];
const LONGEST_SHOWN = 200_000;
const TABLE_NAMES = "Name the table as table or schema.table, without quotes.";

export const reportLink = (model) =>
  h("a", { class: "button", href: v1`models/${model.ref}/report`, target: "_blank" }, "Open the report");

async function exported(model, options, signal) {
  const given = Object.entries(options).filter(([, value]) => value);
  return (await send(`${v1`models/${model.ref}/export`}?${new URLSearchParams(given)}`, { signal })).blob();
}

function save(model, blob, ending) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: `${model.name}-${model.version}.${ending}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function exportTab(model) {
  const can = await abilitiesOf(model.ref);
  const saving = (label, format, ending = format) =>
    h(
      "div",
      {},
      button(`Download ${label}`, async () => save(model, await exported(model, { format }), ending)),
    );
  return [
    h(
      "div",
      { class: "cards" },
      card("Report", "One page for a reviewer. Print it, or save it as a PDF.", h("div", {}, reportLink(model))),
      can.scorecard &&
        card("Scorecard", "The points of each step and level, as a CSV.", saving("scorecard", "scorecard", "csv")),
      card("JSON", "The whole version, to keep or to import into another Plainfit.", saving("JSON", "json")),
      can.onnx && card("ONNX", "One file that predicts in ONNX Runtime.", saving("ONNX", "onnx")),
    ),
    can.sql
      ? card("SQL", "One SELECT that predicts inside your database.", sqlForm(model, can))
      : muted(whyNoFormula(model, can.why_not.sql)),
  ];
}

function whyNoFormula({ types }, { column }) {
  const what = column ? `the ${types[column]} column ${quoted(column)}` : "this kind of model";
  return `SQL and ONNX cannot hold ${what}. To predict many rows, use “Score a file”.`;
}

function sqlForm(model, can) {
  const [dialect, table] = [select(DIALECTS), h("input", { value: "data", required: true })];
  const id = h("input", { list: "id-columns", placeholder: "None", autocomplete: "off" });
  const reasons = can.sql_reasons ? reasonsChoice(model) : null;
  const query = h("div", { class: "stack" });
  let pending;

  function outdate() {
    pending?.abort();
    fill(query);
  }

  async function write(download) {
    outdate();
    const { signal } = (pending = new AbortController());
    const options = { dialect: dialect.value, table: table.value, keep: id.value, reasons: reasons?.value() };
    fill(query, loading());
    try {
      const blob = await exported(model, { format: "sql", ...options }, signal);
      const text = blob.size <= LONGEST_SHOWN && (await blob.text());
      signal.throwIfAborted();
      fill(query, text ? copyable("The query", text) : muted("The query is too long to show. Download it."));
      if (download) save(model, blob, "sql");
    } catch (error) {
      if (!signal.aborted) fill(query, failure(error.column === "table" ? new Error(TABLE_NAMES) : error));
    }
  }

  return form(
    () => write(false),
    h(
      "div",
      { class: "fields", oninput: outdate },
      field("Database", dialect),
      field("Table", table),
      field("Id column", id),
      reasons?.element,
    ),
    h(
      "datalist",
      { id: "id-columns" },
      model.unused.map((name) => h("option", { value: name })),
    ),
    h(
      "div",
      { class: "actions" },
      h("button", { class: "primary" }, "Write the query"),
      button("Download SQL", () => table.reportValidity() && write(true)),
    ),
    query,
  );
}
