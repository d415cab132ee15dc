// The model as a file that works without this service.

import { send, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { button, copyable, field, form, select, submit } from "../parts/controls.js";
import { card } from "../parts/layout.js";

const DIALECTS = ["postgres", "sqlite", "duckdb", "bigquery"];
const ONLY_TABLES = "Not for a model with text, dates or a curved (kernel) boundary.";

export const reportLink = (model) =>
  h("a", { class: "button", href: v1`models/${model.ref}/report`, target: "_blank" }, "Open the report");

export function exportTab(model) {
  const exported = (options) => send(`${v1`models/${model.ref}/export`}?${new URLSearchParams(options)}`);
  async function save(format) {
    const href = URL.createObjectURL(await (await exported({ format })).blob());
    h("a", { href, download: `${model.name}-${model.version}.${format === "scorecard" ? "csv" : format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  const saving = (format) =>
    h(
      "div",
      {},
      button(`Download ${format === "scorecard" ? format : format.toUpperCase()}`, () => save(format)),
    );
  return [
    h(
      "div",
      { class: "cards" },
      card("Report", "One page for a reviewer. Print it, or save it as a PDF.", h("div", {}, reportLink(model))),
      model.scorecard && card("Scorecard", "The points of each step and level, as a CSV.", saving("scorecard")),
      card("JSON", "The whole version, to keep or to import into another Plainfit.", saving("json")),
      card("ONNX", `For ONNX Runtime. ${ONLY_TABLES}`, saving("onnx")),
    ),
    card("SQL", `One SELECT that predicts inside your database. ${ONLY_TABLES}`, sqlForm(exported)),
  ];
}

function sqlForm(exported) {
  const [dialect, table, query] = [select(DIALECTS), h("input", { value: "data", required: true }), h("div")];
  const reasons = h("input", { type: "number", min: 0, max: 100, value: 0 });
  async function write() {
    fill(query);
    const named = reasons.value > 0 && { reasons: reasons.value };
    const response = await exported({ format: "sql", dialect: dialect.value, table: table.value, ...named });
    fill(query, copyable("The query", await response.text()));
  }
  return form(
    write,
    h("div", { class: "fields" }, field("Database", dialect), field("Table", table), field("Columns of main reasons", reasons)),
    submit("Write the query"),
    query,
  );
}
