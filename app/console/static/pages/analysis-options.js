// The training form's options for tariffs, scorecards and inference. Each shows only where it applies.

import { fill, h } from "../dom.js";
import { field, select } from "../parts/controls.js";
import { details } from "../parts/layout.js";
import { methodFacts } from "../words.js";

const MOST_COLUMNS = 60;
const FAMILIES = {
  auto: "Choose for me",
  gaussian: "Any number (Gaussian)",
  poisson: "Counts (Poisson)",
  gamma: "Amounts above 0 (Gamma)",
  tweedie: "Amounts that may be 0 (Tweedie)",
};
const PENALTIES = { ridge: "l2", lasso: "l1" };

const numberInput = (value, attributes) =>
  h("input", { type: "number", step: "any", required: true, value, ...attributes });
const positiveInput = (value) => numberInput(value, { min: 1e-6 });

/** What each field shows of a training request. */
function valuesOf({ params = {}, exposure, errors, threshold, points }) {
  const penalty = params.l1 ? "lasso" : params.l2 ? "ridge" : params.l2 === 0 ? "none" : "";
  const strength = params[PENALTIES[penalty]];
  return {
    family: params.family,
    power: params.power,
    exposure,
    penalty,
    strength: strength === "auto" ? null : strength,
    errors: errors?.cluster ? "cluster" : errors === "robust" ? errors : "",
    cluster: errors?.cluster,
    ...(threshold?.costs
      ? { cut: "costs", ...threshold.costs }
      : typeof threshold === "number" && { cut: "number", threshold }),
    ...(points && { points: "on", ...points }),
  };
}

/** The fields start as the request `given` has them. After any change, `refresh` takes the columns of the
 * form's other roles, and marks all roles on the cards. */
export function analysisOptions(dataset, columns, target, algorithm, given) {
  const menu = (label, ...options) => field(label, select(options, ""));
  const named = (keep) => dataset.columns.filter(keep).map(({ name }) => name);
  const fields = {
    family: menu("Kind of target", ...Object.entries(FAMILIES)),
    power: field("Tweedie power", numberInput(1.5, { min: 1.01, max: 1.99 })),
    exposure: menu(
      "Exposure",
      ["", "None"],
      ...named(({ profile, missing }) => !missing && profile.minimum > 0),
    ),
    penalty: menu(
      "Penalty",
      ["", "The method's usual"],
      ["none", "None, with p-values"],
      ["ridge", "Shrink the weights (ridge)"],
      ["lasso", "Drop weak terms (lasso)"],
    ),
    strength: field(
      "Strength of the penalty",
      numberInput(null, { min: 0, required: false, placeholder: "Choose for me" }),
    ),
    errors: menu("Standard errors", ["", "The usual"], ["robust", "Robust"], ["cluster", "Clustered"]),
    cluster: menu("Cluster by", ...named(({ distinct }) => distinct > 1)),
    positive: menu("Positive class"),
    cut: menu(
      "Cut-off",
      ["", "The likelier class"],
      ["number", "At a chance"],
      ["costs", "Where mistakes cost least"],
    ),
    threshold: field("Least chance, from 0 to 1", numberInput(0.5, { min: 0, max: 1 })),
    false_positive: field("Cost of a false alarm", positiveInput(1)),
    false_negative: field("Cost of a miss", positiveInput(5)),
    points: menu("Points", ["", "None"], ["on", "As on a scorecard"]),
    score: field("Points at the odds", numberInput(600)),
    odds: field("Odds, to 1 against", positiveInput(50)),
    double: field("Points to double the odds", positiveInput(20)),
  };
  const control = (name) => fields[name].lastElementChild;
  for (const [name, start] of Object.entries(valuesOf(given))) {
    if (start !== undefined && start !== null) control(name).value = start;
  }
  for (const name of Object.keys(fields)) control(name).name = name;
  const value = (name) => (fields[name].hidden ? "" : control(name).value);
  const numbers = (...names) => Object.fromEntries(names.map((name) => [name, Number(value(name))]));
  function show(names, applies) {
    // A disabled field cannot hold up the form.
    for (const name of names) fields[name].hidden = control(name).disabled = !applies;
  }

  // By column, and kept while they are out of view.
  const [references, directions] = [new Map(), new Map()];
  const perColumn = h("div", { class: "fields" });
  let [shown, labelled] = [[], null];

  function refresh(otherRoles) {
    const method = methodFacts(algorithm.value);
    const predicted = dataset.columns.find(({ name }) => name === target.value);
    const twoClasses = predicted?.distinct === 2 && method.task !== "regression";
    const isNumber =
      predicted &&
      columns.typeOf(predicted.name) === "number" &&
      !twoClasses &&
      method.task !== "classification";
    show(["family"], isNumber && method.families.length > 0);
    for (const option of control("family").options) option.disabled = !method.families.includes(option.value);
    if (control("family").selectedOptions[0]?.disabled ?? true) control("family").value = "auto";
    show(["power"], value("family") === "tweedie");
    show(["exposure"], isNumber && method.takes_exposure && value("family") !== "gaussian");
    show(["penalty"], method.params.includes("l1"));
    show(["strength"], value("penalty") in PENALTIES);
    show(["errors"], value("penalty") ? value("penalty") === "none" : method.has_errors);
    show(["cluster"], value("errors") === "cluster");
    show(["positive", "cut", "points"], twoClasses);
    if (twoClasses && labelled !== predicted) {
      const labels = (labelled = predicted).profile.top.map((level) => level.value);
      const all = labels.length ? labels : [predicted.profile.minimum, predicted.profile.maximum];
      fill(control("positive"), ...select([["", "The one that sorts last"], ...all], "").options);
      control("positive").value = all.map(String).find((one) => one === String(given.positive)) ?? "";
    }
    show(["threshold"], value("cut") === "number");
    show(["false_positive", "false_negative"], value("cut") === "costs");
    show(["score", "odds", "double"], value("points"));

    columns.assign({
      target: target.value,
      exposure: value("exposure"),
      cluster: value("cluster"),
      ...otherRoles,
    });
    const features = (wanted) =>
      columns
        .used()
        .filter(({ column, type }) => column.type === wanted && type === wanted)
        .slice(0, MOST_COLUMNS)
        .map(({ column }) => column);
    function kept(made, name, starts, ...options) {
      if (!made.has(name)) {
        const one = made.set(name, menu(...options)).get(name);
        if (Object.hasOwn(starts ?? {}, name)) one.lastElementChild.value = starts[name];
      }
      return made.get(name);
    }
    const reference = ({ name, profile }) =>
      kept(
        references,
        name,
        given.reference,
        `Compare ${name} with`,
        ["", "The usual"],
        ...profile.top.map((level) => level.value),
      );
    const direction = ({ name }) =>
      kept(
        directions,
        name,
        given.params?.monotone,
        `As ${name} rises, the prediction`,
        ["", "May go either way"],
        ["increasing", "Only rises"],
        ["decreasing", "Only falls"],
      );
    const wanted = [
      ...(method.takes_reference ? features("category").map(reference) : []),
      ...(method.params.includes("monotone") && (twoClasses || isNumber)
        ? features("number").map(direction)
        : []),
    ];
    if (wanted.length !== shown.length || wanted.some((one, at) => one !== shown[at]))
      perColumn.replaceChildren(...(shown = wanted));
    element.hidden = !shown.length && Object.values(fields).every(({ hidden }) => hidden);
  }

  function chosen(made) {
    const pairs = [...made]
      .filter(([, one]) => shown.includes(one) && one.lastElementChild.value)
      .map(([name, one]) => [name, one.lastElementChild.value]);
    return pairs.length ? Object.fromEntries(pairs) : undefined;
  }

  function read() {
    const family = ["", "auto"].includes(value("family")) ? undefined : value("family");
    return {
      params: {
        family,
        ...(family === "tweedie" && numbers("power")),
        ...(value("penalty") === "none" && { l2: 0 }),
        ...(value("penalty") in PENALTIES && {
          [PENALTIES[value("penalty")]]: value("strength") ? Number(value("strength")) : "auto",
        }),
        monotone: chosen(directions),
      },
      // A count with few values could be taken for classes.
      task: family || value("exposure") ? "regression" : undefined,
      exposure: value("exposure") || undefined,
      errors: value("cluster") ? { cluster: value("cluster") } : value("errors") || undefined,
      reference: chosen(references),
      positive: value("positive") || undefined,
      threshold: {
        number: Number(value("threshold")),
        costs: { costs: numbers("false_positive", "false_negative") },
      }[value("cut")],
      points: value("points") ? numbers("score", "odds", "double") : undefined,
    };
  }

  const element = details(
    "Tariffs, scorecards and statistics",
    h("div", { class: "fields" }, Object.values(fields)),
    perColumn,
  );
  element.open = Boolean(given.reference || given.positive || Object.values(valuesOf(given)).some(Boolean));
  return { element, read, refresh };
}
