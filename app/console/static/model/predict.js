// A form made from the model's columns, which predicts as it is filled in.

import { call, get, v1 } from "../api.js";
import { breakable } from "../charts/names.js";
import { fill, h } from "../dom.js";
import { button, field, select } from "../parts/controls.js";
import { card } from "../parts/layout.js";
import { failure, loading } from "../parts/states.js";
import { abilitiesOf, COVERAGE } from "./abilities.js";
import { answer, inShort } from "./answer.js";
import { kept } from "./kept.js";
import { trainingData } from "./origin.js";
import { reasonsFor } from "./reasons.js";
import { snippets } from "./snippets.js";

const PAUSE_MS = 150;
// An outdated answer is dimmed at once, and goes after this long. A quick one thus causes no flash.
const DIMMED_MS = 400;
const REASONS = 4;
// The schema lists only the commonest levels, so a long list may be incomplete.
const LONGEST_MENU = 19;
const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?$/i;

export async function predictTab(model, signal) {
  const [schema, texts, can, dataset] = await Promise.all([
    get(v1`models/${model.ref}/openapi.json`),
    realTexts(model),
    model.task === "regression" && abilitiesOf(model.ref),
    // Feedback and records bring targets that the dataset does not hold.
    model.task === "regression" && model.origin === "train" && !model.records && trainingData(model),
  ]);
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
  // By the model's name, so that one case can be tried on several versions.
  const typed = kept(`predict ${model.name}`, () => new Map());
  const result = h("div", { class: "stack answer" }, loading());
  const announcement = h("p", { class: "echo", role: "status" }, "Predicting…");
  const code = snippets(model, signal);
  const coverage = can.coverage ? COVERAGE : undefined;
  const profile = dataset ? dataset.columns.find(({ name }) => name === model.target)?.profile : null;
  const seen = { least: profile?.minimum ?? (can.never_negative ? 0 : null), most: profile?.maximum ?? null };
  let pending, pause, dimming;

  function show(content, summary) {
    clearTimeout(dimming);
    result.ariaBusy = announcement.ariaBusy = dimming = null;
    fill(result, content);
    announcement.textContent = summary;
  }

  async function predict(body, ownSignal) {
    let faulty;
    try {
      const [prediction] = (await call("POST", v1`models/${model.ref}/predict`, body, ownSignal)).predictions;
      const reasons = reasonsFor(model, prediction, body.rows[0]);
      show(answer(model, prediction, reasons, coverage, seen), inShort(model, prediction, seen));
    } catch (error) {
      if (ownSignal.aborted) return;
      faulty = error.column;
      const retry = error.status === 422 ? null : () => ask(0);
      show(failure(new Error(error.message.replace(/^Row 1, column /, "")), retry), "No prediction.");
    }
    for (const { name, control } of inputs) control.ariaInvalid = name === faulty ? "true" : null;
  }

  function ask(delay) {
    pending?.abort();
    pending = new AbortController();
    const row = Object.fromEntries(inputs.map(({ name, read }) => [name, read()]));
    const body = { rows: [row], explain: true, coverage, reasons: model.points ? REASONS : undefined };
    code.show(body);
    result.ariaBusy = announcement.ariaBusy = "true";
    dimming ??= setTimeout(() => show(loading(), "Predicting…"), DIMMED_MS);
    clearTimeout(pause);
    pause = setTimeout(predict, delay, body, AbortSignal.any([signal, pending.signal]));
  }

  function startOver() {
    typed.clear();
    for (const { control, example: value } of inputs) control.value = value;
    ask(0);
  }

  for (const { name, control, takes } of inputs) {
    if (typed.has(name) && takes(typed.get(name))) control.value = typed.get(name);
    control.addEventListener("input", () => {
      typed.set(name, control.value);
      ask(PAUSE_MS);
    });
  }
  ask(0);
  const fields = h(
    "div",
    { class: "fields pair" },
    inputs.map(({ name, control, list }) => [field(breakable(name), control), list]),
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
        h("div", {}, button("Back to the example", startOver)),
        announcement,
      ),
      card("Prediction", null, result),
    ),
    card("The same call from a program", null, code.element),
  ];
}

/** The service's example of a text is a jumble of common words, so the first training row's reads better. */
async function realTexts(model) {
  const names = model.features.filter((name) => model.types[name] === "text");
  if (!names.length || !model.dataset) return new Map();
  // The dataset may be gone.
  const page = await get(v1`datasets/${model.dataset}/rows?limit=1`).catch(() => null);
  return new Map(page ? names.map((name) => [name, page.items[0][name]]) : []);
}

function inputFor(name, type, example, levels = [], at) {
  if (type === "category" && levels.length <= LONGEST_MENU) {
    const control = select([...levels, ["", "(not known)"]], example);
    const takes = (value) => [...control.options].some((option) => option.value === value);
    return { name, control, example: control.value, takes, read: () => levels[control.selectedIndex] ?? null };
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
  return { name, control, example: control.value, takes: () => true, list, read };
}
