// A prediction for every row of a file.

import { get, v1 } from "../api.js";
import { h } from "../dom.js";
import { check, checkbox, downloadLink, field, select } from "../parts/controls.js";
import { card, muted } from "../parts/layout.js";
import { eventually, warnings } from "../parts/states.js";
import { table } from "../parts/tables.js";
import { count, number, percent, quoted } from "../words.js";
import { fileJob } from "./file-job.js";
import { kept } from "./kept.js";

const MOST_REASONS = 10;
const CHANCE = "probability_";

export function scoreTab(model) {
  const { element, job } = kept(`score ${model.ref}`, () => scoring(model));
  job.revisit();
  return element;
}

/** A choice of how many columns `reason_1`, ... to add. One column alone would be every row's reason. */
export function reasonsChoice(model) {
  const most = Math.min(model.features.length, MOST_REASONS);
  const amounts = Array.from({ length: most }, (_, at) => [at + 1, `The top ${at + 1}`]);
  const control = select([["", "None"], ...amounts], model.points ? Math.min(4, most) : "");
  const ofClasses = model.positive === null ? "to its prediction" : `towards ${quoted(model.positive)}`;
  const label = `Name the columns that push a row ${model.task === "regression" ? "up" : ofClasses}`;
  return { element: most > 1 && field(label, control), value: () => Number(control.value) || undefined };
}

function scoring(model) {
  const [keep, asTyped, explain] = [checkbox(true), checkbox(false), checkbox(false)];
  const reasons = reasonsChoice(model);
  const job = fileJob(model, {
    verb: "score",
    invitation: "Drop a file to score",
    again: "Score it again",
    request: ({ columns }) => ({
      keep: keep.checked ? columns.map(({ name }) => name) : [],
      as_typed: asTyped.checked,
      explain: explain.checked && "text",
      reasons: reasons.value(),
    }),
    outcome: scoredFile,
  });
  function changed() {
    asTyped.disabled = !keep.checked;
    job.outdate();
  }
  const element = card(
    "Predict every row of a file",
    "Its columns need the names that they had in training. You get it back with a column of predictions.",
    h(
      "div",
      { class: "stack", onchange: changed },
      check("Keep the file's own columns", keep),
      check("Keep their cells exactly as they were typed", asTyped),
      check("Add the reasons for each row", explain),
      reasons.element && h("div", { class: "fields wide" }, reasons.element),
    ),
    job.chooser,
    job.place,
  );
  return { element, job };
}

export const scoredFile = (result) =>
  eventually(() =>
    summary(result).catch((error) => {
      if (error.status !== 404) throw error;
      return muted("The scored file has been deleted.");
    }),
  );

async function summary({ dataset, rows, failed_rows: failed, errors, warnings: notices }) {
  const { columns } = await get(v1`datasets/${dataset}`);
  const { items } = await get(v1`datasets/${dataset}/rows?limit=8`);
  const unread = failed ? ` ${count(failed, "row")} could not be read; the column “error” says why.` : "";
  const shown = previewed(columns, failed);
  const cells = (item) => shown.map(([, read, kind = "cell"]) => h("span", { class: kind }, read(item)));
  return [
    h(
      "div",
      { class: "spread" },
      h("strong", { role: "status" }, `Scored ${count(rows - failed, "row")}.${unread}`),
      downloadLink(dataset, "Download CSV", "primary"),
    ),
    warnings([...errors, ...notices]),
    table(
      "First predictions",
      shown.map(([title]) => title),
      items.map(cells),
    ),
  ];
}

/** Each is a title, how to read its cell, and perhaps a style. The job's own columns come first. */
function previewed(columns, failed) {
  const names = columns.map(({ name }) => name);
  const first = names.indexOf("prediction");
  const own = names.slice(first);
  const asItIs = (name) => (item) => String(item[name] ?? "");
  const rounded = (name) => (item) => (item[name] === null ? "" : number(item[name], 4));
  const chances = own.filter((name) => name.startsWith(CHANCE));
  const likeliest = (item) => (item.error ? null : Math.max(...chances.map((name) => item[name])));
  return [
    ["Prediction", (columns[first].type === "number" ? rounded : asItIs)("prediction")],
    ...(chances.length > 2
      ? [["Its chance", (item) => percent(likeliest(item))]]
      : chances.map((name) => [`Chance of ${name.slice(CHANCE.length)}`, (item) => percent(item[name])])),
    own.includes("points") && ["Points", rounded("points")],
    own.includes("explanation") && ["Why", asItIs("explanation"), "sentence"],
    ...own.filter((name) => name.startsWith("reason_")).map((name, at) => [`Reason ${at + 1}`, asItIs(name)]),
    failed > 0 && ["Error", asItIs("error")],
    ...names.slice(0, first).map((name) => [name, asItIs(name)]),
  ].filter(Boolean);
}
