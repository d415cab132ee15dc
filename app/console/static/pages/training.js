// The form that starts a training job, with the cards of the columns.

import { address } from "../addresses.js";
import { call, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { released } from "../model/releases.js";
import { button, check, checkbox, field, form, select, submit } from "../parts/controls.js";
import { card, link, muted } from "../parts/layout.js";
import { failure } from "../parts/states.js";
import { remedyInWords } from "../remedies.js";
import { watch } from "../watching.js";
import { count, methods } from "../words.js";
import { analysisOptions } from "./analysis-options.js";
import { columnCards } from "./columns.js";
import { keepDraft } from "./drafts.js";
import { methodOptions } from "./method-options.js";
import { naming } from "./replacing.js";
import { rowOptions } from "./row-options.js";

const MOST_MODELS = 5;
// The form shows all that these fields can say.
const SHOWN_IN_FULL = [
  "target",
  "algorithm",
  "features",
  "exclude",
  "types",
  "validation",
  "promote",
  "params",
];

/** `version` is the one that the draft comes from, if any, and `models` are those trained on the dataset. */
export function trainingSection(dataset, draft, { version, models }, signal) {
  const place = h("div", { class: "stack" });
  const again = (ref) => [" ", link(address("datasets", dataset.id, ref), ref)];
  const origin = version
    ? [
        "The settings are those of ",
        link(
          address("models", `${version.name}@${version.version}`),
          `version ${version.version} of ${version.name}`,
        ),
        ".",
      ]
    : models.length > 0 && [
        "Start from the settings of",
        models.slice(0, MOST_MODELS).map((ref, at) => [at > 0 && ",", again(ref)]),
        ".",
      ];
  const draw = (start) => fill(place, trainingForm(dataset, start, origin, draw, signal));
  draw(draft);
  return place;
}

const same = (one, other) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

/** Of `given`, what the form showed otherwise at the `start`, and nobody has changed by `now`. */
function unshown(given = {}, start, now, except = []) {
  const isLost = ([name, value]) =>
    !except.includes(name) && !same(value, start[name]) && same(now[name], start[name]);
  return Object.fromEntries(Object.entries(given).filter(isLost));
}

function trainingForm(dataset, draft, origin, redraw, signal) {
  const given = draft.request;
  const columns = columnCards(dataset, given);
  const names = dataset.columns.map((column) => column.name);
  const target = select([["", "Choose a column"], ...names], given.target, { required: true });
  const algorithm = select(methods(), given.algorithm ?? "auto");
  const model = naming(dataset, target, draft);
  const params = methodOptions(algorithm, given);
  const rows = rowOptions(dataset, columns, given);
  const analysis = analysisOptions(dataset, columns, target, algorithm, given);
  const keepsUnshown = checkbox(true);
  const keeping = check("Also keep the settings that this form has no field for", keepsUnshown);
  const [progress, summary] = [h("div", { class: "stack" }), h("span")];

  function shown() {
    for (const part of [params, rows]) part.refresh();
    analysis.refresh(rows.roles());
    const statistics = analysis.read();
    return {
      target: target.value,
      algorithm: algorithm.value,
      ...columns.read(),
      ...rows.read(),
      ...statistics,
      params: { ...statistics.params, ...params.read() },
      promote: model.promote(),
    };
  }
  const start = shown();

  /** Brings the form up to date, and gives its request. */
  function refresh() {
    const now = shown();
    const isSameFit = now.target === given.target && now.algorithm === start.algorithm;
    const more = isSameFit ? unshown(given, start, now, SHOWN_IN_FULL) : {};
    const moreParams = isSameFit ? unshown(given.params, start.params, now.params) : {};
    keeping.hidden = Object.keys({ ...more, ...moreParams }).length === 0;
    summary.textContent = now.target
      ? `Predict ${now.target} from ${count(columns.used().length, "column")}`
      : "Choose what to predict";
    model.refresh();
    return keepsUnshown.checked ? { ...now, ...more, params: { ...now.params, ...moreParams } } : now;
  }
  const current = () => JSON.parse(JSON.stringify({ request: refresh(), name: model.typedName() }));

  const mend = (notice) =>
    notice.remedy.step === "train" &&
    button(remedyInWords(notice), () => {
      const { name, request } = current();
      const mended = { name, request: { ...request, ...notice.remedy.set } };
      keepDraft(dataset, mended);
      redraw(mended);
      document.querySelector("#training").requestSubmit();
    });

  function trained(job) {
    if (job.result?.promoted === false) {
      model.refresh({ anew: true });
      return released(job);
    }
    if (!signal.aborted) location.hash = address("models", job.model);
  }

  async function train() {
    const { request } = current();
    keepDraft(dataset, current());
    try {
      // With nothing held out there is no comparing, and a first version needs none.
      if (request.validation === "none" && request.promote && (await model.isNew())) request.promote = true;
      const job = await call("POST", v1`models/${model.name.value}/train`, {
        dataset: dataset.id,
        ...request,
      });
      // Watched here, so that after a failure or a cancel the form still holds its choices.
      await new Promise((ended) => {
        fill(progress, watch(job, signal, trained, ended, mend));
        progress.scrollIntoView({ block: "nearest" });
      });
    } catch (error) {
      fill(progress, failure(error, null, mend));
    }
    progress.scrollIntoView({ block: "nearest" });
  }

  const choices = form(
    train,
    h(
      "div",
      { class: "fields" },
      field("Column to predict", target),
      field("Model name", model.name),
      model.promoteField,
      field("Method", algorithm),
      params.element,
    ),
    analysis.element,
    rows.element,
    keeping,
    model.notice,
    submit("Train"),
  );
  choices.id = "training";
  const changed = () => keepDraft(dataset, current());
  refresh();
  // A field that holds up the form must be seen.
  choices.addEventListener(
    "invalid",
    ({ target: control }) => control.closest("details")?.setAttribute("open", ""),
    true,
  );
  model.name.addEventListener("input", () => model.refresh());
  return h(
    "div",
    { class: "stack", onchange: changed },
    card("Train a model", origin, choices, progress),
    h(
      "div",
      {},
      h("h2", {}, "Columns"),
      muted(
        "Untick what will not be known when you predict. Change a type if it is wrong: a postcode is a category, not a number.",
      ),
    ),
    columns.element,
    h(
      "div",
      { class: "train-bar spread" },
      h("div", {}, summary, model.inBrief),
      h("button", { class: "primary", form: choices.id }, "Train"),
    ),
  );
}
