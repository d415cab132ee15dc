// The model as a file that works without this service.

import { send, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { button, copyable, field, form, select, submit } from "../parts/controls.js";
import { card } from "../parts/layout.js";

const DIALECTS = ["postgres", "sqlite", "duckdb", "bigquery"];
const ONLY_TABLES = "Not for a model with text, dates or a curved (kernel) boundary.";

export function exportTab(model) {
  const exported = (options) => send(`${v1`models/${model.ref}/export`}?${new URLSearchParams(options)}`);
  async function save(format) {
    const href = URL.createObjectURL(await (await exported({ format })).blob());
    h("a", { href, download: `${model.name}-${model.version}.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  const saving = (format) =>
    h(
      "div",
      {},
      button(`Download ${format.toUpperCase()}`, () => save(format)),
    );
  return [
    h(
      "div",
      { class: "cards" },
      card("JSON", "The whole version, to keep or to import into another Plainfit.", saving("json")),
      card("ONNX", `For ONNX Runtime. ${ONLY_TABLES}`, saving("onnx")),
    ),
    card("SQL", `One SELECT that predicts inside your database. ${ONLY_TABLES}`, sqlForm(exported)),
  ];
}

function sqlForm(exported) {
  const [dialect, table, query] = [select(DIALECTS), h("input", { value: "data", required: true }), h("div")];
  async function write() {
    fill(query);
    const response = await exported({ format: "sql", dialect: dialect.value, table: table.value });
    fill(query, copyable("The query", await response.text()));
  }
  return form(
    write,
    h("div", { class: "fields" }, field("Database", dialect), field("Table", table)),
    submit("Write the query"),
    query,
  );
}
