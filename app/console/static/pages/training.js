// The form that starts a training job.

import { address } from "../addresses.js";
import { call, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { check, checkbox, field, form, select, submit } from "../parts/controls.js";
import { details, muted } from "../parts/layout.js";
import { watch } from "../watching.js";
import { hasParam, methods } from "../words.js";
import { analysisOptions } from "./analysis-options.js";

const CURVE_UP_TO_ROWS = 2000;
const KERNELS = [
  ["linear", "Straight"],
  ["rbf", "Curved (RBF kernel)"],
];

const SHAPES = [
  ["lines", "A curve"],
  ["steps", "A few steps"],
];
const PAIRS = [
  ["auto", "Find those that act together"],
  ["none", "None"],
];

const suggestedName = (...parts) =>
  parts
    .join("-")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^\w-]+/g, "-")
    .replace(/^-+|-+$/g, "")
    .slice(0, 64) || "model";

export function trainingForm(dataset, columns, signal) {
  const names = dataset.columns.map((column) => column.name);
  const target = select([["", "Choose a column"], ...names], "", { required: true });
  const name = h("input", {
    required: true,
    pattern: "[A-Za-z0-9_\\-]{1,64}",
    title: "Up to 64 letters, digits, - and _",
  });
  const algorithm = select(methods(), "auto");
  const kernel = select(KERNELS, "linear");
  const kernelField = Object.assign(field("Boundary", kernel), { hidden: true });
  const shape = select(SHAPES, "lines");
  const shapeField = Object.assign(field("Effect of a number", shape), { hidden: true });
  const pairs = select(PAIRS, "auto");
  const pairsField = Object.assign(field("Pairs of columns", pairs), { hidden: true });
  const characters = checkbox(false);
  const hasText = dataset.columns.some((column) => column.type === "text");
  const [balanced, curve, promote] = [
    checkbox(false),
    checkbox(dataset.rows <= CURVE_UP_TO_ROWS),
    checkbox(true),
  ];

  const progress = h("div", { class: "stack" });

  const analysis = analysisOptions(dataset, columns, target, algorithm);

  let named = false;
  name.addEventListener("input", () => (named = name.value !== ""));
  algorithm.addEventListener("change", () => {
    kernelField.hidden = !hasParam(algorithm.value, "kernel");
    shapeField.hidden = pairsField.hidden = !hasParam(algorithm.value, "shape");
  });
  target.addEventListener("change", () => {
    columns.markTarget(target.value);
    if (!named) name.value = suggestedName(dataset.name, target.value);
  });

  async function train() {
    const { params, ...options } = analysis.read();
    const job = await call("POST", v1`models/${name.value}/train`, {
      dataset: dataset.id,
      target: target.value,
      algorithm: algorithm.value,
      ...options,
      params: {
        ...params,
        ...(!kernelField.hidden && { kernel: kernel.value }),
        ...(!shapeField.hidden && { shape: shape.value, pairs: pairs.value === "auto" ? "auto" : 0 }),
      },
      ...(characters.checked && { characters: true, ngrams: 2 }),
      types: columns.types(),
      exclude: columns.unticked().filter((column) => column !== target.value),
      class_weight: balanced.checked ? "balanced" : undefined,
      learning_curve: curve.checked,
      promote: promote.checked,
    });
    function open({ model }) {
      if (!signal.aborted) location.hash = address("models", model);
    }
    // Watched here, so that after a failure or a cancel the form still holds its choices.
    await new Promise((ended) => fill(progress, watch(job, signal, open, ended)));
  }

  const choices = form(
    train,
    h(
      "div",
      { class: "fields" },
      field("Column to predict", target),
      field("Model name", name),
      field("Method", algorithm),
      kernelField,
      shapeField,
      pairsField,
    ),
    analysis.element,
    details(
      "More options",
      check("Give rare classes as much weight as common ones", balanced),
      hasText && check("Always use word pairs and parts of words, which forgive typos", characters),
      check("Show whether more rows would help (slower)", curve),
      check("Make the new version live at once", promote),
      muted("Training under a name that exists adds a version to that model. The earlier versions are kept."),
    ),
    submit("Train"),
  );
  return [choices, progress];
}
