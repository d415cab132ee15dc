// A form made from the model's columns, which predicts as it is filled in.

import { call, get, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { card, failure, field, link, muted, select } from "../parts.js";
import { answer, predicted } from "./answer.js";
import { snippets } from "./snippets.js";

const PAUSE_MS = 150;
const COVERAGE = 0.9;
// The schema lists only the commonest levels, so a long list may be incomplete.
const LONGEST_MENU = 19;
const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?$/i;

export async function predictTab(model) {
  const schema = await get(v1`models/${model.ref}/openapi.json`);
  const [example] = Object.values(schema.paths)[0].post.requestBody.content["application/json"].example.rows;
  const { properties } = schema.components.schemas.Row;
  const inputs = model.features.map((name, at) =>
    inputFor(name, model.types[name], example[name], properties[name].examples, at),
  );
  const result = h("div", { class: "stack" }, h("p", { class: "loading" }, "Loading…"));
  const announcement = h("p", { class: "echo", role: "status" });
  const code = snippets(model);
  let coverage = model.task === "regression" ? COVERAGE : undefined;
  let pending, timer;

  async function predict() {
    pending?.abort();
    pending = new AbortController();
    const row = Object.fromEntries(inputs.map(({ name, read }) => [name, read()]));
    const body = { rows: [row], explain: true, coverage };
    let faulty;
    code.show(body);
    try {
      const [prediction] = (await call("POST", v1`models/${model.ref}/predict`, body, pending.signal))
        .predictions;
      fill(result, answer(model, prediction, row, coverage));
      announcement.textContent = `Prediction: ${predicted(model, prediction)}`;
    } catch (error) {
      if (error.name === "AbortError") return;
      if (coverage && ["needs_validation", "coverage_too_high"].includes(error.code)) {
        coverage = undefined;
        return predict();
      }
      faulty = error.column;
      announcement.textContent = "No prediction: check the values.";
      fill(result, failure(error));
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
        "It starts with typical values. Leave empty what you do not know.",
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
