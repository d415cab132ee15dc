// The training form's options for how rows count, and which are held out.

import { h } from "../dom.js";
import { check, checkbox, field, select } from "../parts/controls.js";
import { details } from "../parts/layout.js";

const CURVE_UP_TO_ROWS = 2000;
const HELD_OUT = [
  ["random", "Rows at random"],
  ["group", "Whole groups, such as customers"],
  ["order_by", "Later rows"],
  ["none", "Nothing"],
];
const GAPS = [
  ["fill", "Use them"],
  ["drop", "Leave them out"],
];

/** The fields start as the request `given` has them. Call `refresh` after any change. */
export function rowOptions(dataset, columns, given) {
  const validation = given.validation ?? {};
  const menu = (name, none, start, keep, required) =>
    select(
      [
        ["", none],
        ...dataset.columns.filter((one) => keep(one) || one.name === start).map((one) => one.name),
      ],
      start,
      { name, required },
    );
  const whole = (name, value, min, max, placeholder) =>
    h("input", { name, type: "number", value, min, max, placeholder });
  const weight = menu(
    "weight",
    "All count alike",
    given.weight,
    (one) => one.type === "number" && one.profile.minimum >= 0,
  );
  const way = select(
    HELD_OUT,
    validation === "none" ? "none" : (["group", "order_by"].find((by) => validation[by]) ?? "random"),
  );
  const group = menu("group", "Choose a column", validation.group, (one) => one.distinct > 1, true);
  const time = menu(
    "order_by",
    "Choose a column",
    validation.order_by,
    (one) => ["number", "date"].includes(one.type),
    true,
  );
  const folds = whole("folds", validation.folds, 2, 100, "Choose for me");
  const gaps = select(GAPS, given.missing);
  const power = whole("polynomial", given.polynomial, 1, 20, "1");
  const [balanced, characters, curve] = [
    checkbox(given.class_weight === "balanced"),
    checkbox(given.characters === true),
    checkbox(given.learning_curve ?? dataset.rows <= CURVE_UP_TO_ROWS),
  ];
  const element = details(
    "More options",
    h(
      "div",
      { class: "fields" },
      field("Weight of each row", weight),
      field("To test it, hold out", way),
      field("Groups are in", group),
      field("Time is in", time),
      field("Parts to hold out in turn", folds),
      field("Rows with empty cells", gaps),
      field("Highest power of a number", power),
    ),
    check("Give rare classes as much weight as common ones", balanced),
    check("Always use word pairs and parts of words, which forgive typos", characters),
    check("Show whether more rows would help (slower)", curve),
  );
  element.open = Boolean(
    weight.value ||
    way.value !== "random" ||
    folds.value ||
    gaps.value !== "fill" ||
    power.value ||
    balanced.checked ||
    characters.checked,
  );

  function show(control, applies) {
    control.parentElement.hidden = control.disabled = !applies;
  }
  function refresh() {
    show(group, way.value === "group");
    show(time, way.value === "order_by");
    for (const control of [folds, curve]) show(control, way.value !== "none");
    show(
      characters,
      dataset.columns.some(({ name }) => columns.typeOf(name) === "text"),
    );
  }
  const value = (control) => (control.disabled ? undefined : control.value || undefined);
  const ticked = (box) => box.checked && !box.disabled;
  const number = (control) => value(control) && Number(control.value);
  const read = () => ({
    weight: value(weight),
    validation:
      way.value === "none"
        ? "none"
        : {
            group: value(group),
            order_by: value(time),
            folds: number(folds),
            holdout: value(folds) ? undefined : validation.holdout,
          },
    missing: gaps.value === "drop" ? "drop" : undefined,
    polynomial: number(power),
    class_weight: balanced.checked ? "balanced" : undefined,
    ...(ticked(characters) && { characters: true, ngrams: 2 }),
    learning_curve: ticked(curve),
  });
  return { element, read, refresh, roles: () => ({ weight: value(weight), group: value(group) }) };
}
