// A form made from the model's columns, which predicts as it is filled in.

import { call, get, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { field, select } from "../parts/controls.js";
import { card, link, muted } from "../parts/layout.js";
import { failure, loading } from "../parts/states.js";
import { answer, predicted } from "./answer.js";
import { trainingData } from "./origin.js";
import { reasonsFor } from "./reasons.js";
import { snippets } from "./snippets.js";

const PAUSE_MS = 150;
const COVERAGE = 0.9;
const REASONS = 4;
// The schema lists only the commonest levels, so a long list may be incomplete.
const LONGEST_MENU = 19;
const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?$/i;

export async function predictTab(model) {
  const [schema, texts] = await Promise.all([get(v1`models/${model.ref}/openapi.json`), realTexts(model)]);
  const [example] = Object.values(schema.paths)[0].post.requestBody.content["application/json"].example.rows;
  const { properties } = schema.components.schemas.Row;
  const inputs = [...model.features, ...(model.exposure ? [model.exposure] : [])].map((name, at) =>
    inputFor(
      name,
      model.types[name],
      texts.has(name) ? texts.get(name) : example[name],
      properties[name].examples,
      at,
    ),
  );
  const result = h("div", { class: "stack" }, loading());
  const announcement = h("p", { class: "echo", role: "status" });
  const code = snippets(model);
  let coverage = model.task === "regression" ? COVERAGE : undefined;
  let pending, timer;

  async function predict() {
    pending?.abort();
    pending = new AbortController();
    const { signal } = pending;
    const row = Object.fromEntries(inputs.map(({ name, read }) => [name, read()]));
    const body = { rows: [row], explain: true, coverage, reasons: model.points ? REASONS : undefined };
    let faulty;
    code.show(body);
    try {
      const [prediction] = (await call("POST", v1`models/${model.ref}/predict`, body, signal)).predictions;
      fill(result, answer(model, prediction, reasonsFor(model, prediction, row), coverage));
      announcement.textContent = `Prediction: ${predicted(model, prediction)}`;
    } catch (error) {
      if (error.name === "AbortError") return;
      if (coverage && ["needs_validation", "coverage_too_high"].includes(error.code)) {
        coverage = undefined;
        return predict();
      }
      faulty = error.column;
      announcement.textContent = "No prediction: check the values.";
      fill(result, failure(new Error(error.message.replace(/^Row 1, column /, ""))));
    }
    for (const { name, control } of inputs) control.ariaInvalid = name === faulty ? "true" : null;
  }

  function typed() {
    clearTimeout(timer);
    timer = setTimeout(predict, PAUSE_MS);
  }

  predict();
  const fields = h(
    "div",
    { class: "fields pair", oninput: typed },
    inputs.map(({ name, control, list }) => [field(name, control), list]),
  );
  return [
    h(
      "div",
      { class: "cards uneven" },
      card(
        "Describe a case",
        "Change the example, and the prediction follows. Leave empty what you do not know.".concat(
          model.exposure ? ` The prediction is in proportion to ${model.exposure}, which is 1 if empty.` : "",
        ),
        fields,
        announcement,
      ),
      card("Prediction", null, result),
    ),
    card(
      "The same call from a program",
      null,
      code.element,
      muted(link(v1`models/${code.ref}/docs`, "This model's own API page"), " lists every option."),
    ),
  ];
}

/** The service's example of a text is a jumble of common words, so the first training row's reads better. */
async function realTexts(model) {
  const names = model.features.filter((name) => model.types[name] === "text");
  if (!names.length || !(await trainingData(model))) return new Map();
  const [first] = (await get(v1`datasets/${model.dataset}/rows?limit=1`)).items;
  return new Map(names.map((name) => [name, first[name]]));
}

function inputFor(name, type, example, levels = [], at) {
  if (type === "category" && levels.length <= LONGEST_MENU) {
    const control = select([...levels, ["", "(not known)"]], example);
    return { name, control, read: () => levels[control.selectedIndex] ?? null };
  }
  const list =
    type === "category" &&
    h(
      "datalist",
      { id: `levels-${at}` },
      levels.map((level) => h("option", { value: String(level) })),
    );
  const control =
    type === "text" ? h("textarea", { rows: 4 }) : h("input", { list: list && list.id, autocomplete: "off" });
  control.value = example ?? "";
  function read() {
    const text = control.value.trim();
    // Any other spelling, such as "1,5", is for the service to read as the training file was read.
    return type === "number" && PLAIN_NUMBER.test(text) ? Number(text) : text || null;
  }
  return { name, control, list, read };
}
