// What a remedy would do, in words for its button.

import { fieldInWords } from "./plain.js";
import { count, listed, method, quoted } from "./words.js";

const inBrief = (names) => (names.length > 3 ? count(names.length, "column") : listed(names));
const PLURALS = { number: "numbers", category: "categories", text: "text", date: "dates" };
const SEPARATORS = { ",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces" };

/** The items of the reading option `missing`. */
export const markersIn = (list = "") =>
  (list.match(/"(?:[^"]|"")*"|[^,]+/g) ?? []).map((item) => item.trim().replace(/^"|"$/g, ""));

const markers = (list) => markersIn(list).map((item) => (isNaN(item) ? quoted(item) : item.replace("-", "−")));

function retyped(list) {
  const pairs = [...list.matchAll(/(.+?):\s*(number|category|text|date)\s*(?:,|$)/gs)];
  const byType = Map.groupBy(pairs, ([, , type]) => type);
  const said = [...byType].map(
    ([type, own]) => `${inBrief(own.map(([, name]) => name))} as ${PLURALS[type]}`,
  );
  return `read ${listed(said)}`;
}

const READING = {
  missing: (list) => (list ? `treat ${listed(markers(list))} as empty` : null),
  types: retyped,
  header: (isHeader) => (isHeader ? "take the first row as names" : "take the first row as data"),
  columns: () => "name the columns",
  day_first: (isFirst) => `read the ${isFirst ? "day" : "month"} first`,
  decimal: (mark) => `take the ${mark === "," ? "comma" : "point"} as the decimal mark`,
  delimiter: (mark) => `split at ${SEPARATORS[mark] ?? quoted(mark)}`,
  quote: (mark) => (mark === "none" ? "read quotes as text" : `take ${mark} as the quote mark`),
  skip_rows: (lines) => `start at line ${lines + 1}`,
  sheet: (name) => `read the sheet ${quoted(name)}`,
  encoding: (name) => `read it as ${name}`,
  format: (name) => `read it as ${name.toUpperCase()}`,
};

// Where the option is only a means, and naming it would mislead.
const READING_BY_CODE = {
  marker_read_as_missing: "Keep such cells as values",
  mixed_units: "Keep the cells as they are",
  rule_skipped: "Keep that line",
  units_skipped: "Keep that row",
  stray_quotes: "Read the quotes the other way",
};

// A remedy repeats the params that stay, so only the code tells which one it changes.
const PARAMS_BY_CODE = {
  collinear: "add a penalty",
  no_inference: "add a penalty",
  separable: "add a penalty",
  partial_separation: "add a penalty",
  weight_scale: "scale the setting to the weights",
  singular_covariance: "add shrinkage",
  not_separable: "allow mistakes",
  too_large_to_fit: "use a straight boundary",
  wrong_target_type: "allow amounts of 0",
  lone_count: "give it a bell curve",
  unsuited_likelihood: "give it a bell curve",
  time_limit: "search for longer",
};

const TRAINING = {
  exclude: (_, { column }) => `leave out ${column}`,
  features: (_, { code, column }) =>
    code === "unsuited_column" ? "use only the categories" : `leave out ${column}`,
  algorithm: (name) => (name === "auto" ? "choose the method for me" : `use ${method(name)}`),
  task: (task) => (task ? "predict it as a number" : "go by the method"),
  errors: (kind) =>
    kind
      ? kind.cluster
        ? `cluster the errors by ${kind.cluster}`
        : "use robust errors"
      : "do without standard errors",
  reference: (levels, { column }) =>
    Object.hasOwn(levels, column)
      ? `compare with ${quoted(levels[column])}`
      : "do without levels to compare with",
  validation: () => "hold rows out",
  learning_curve: () => "skip the learning curve",
};

const sentence = (parts) => listed(parts.filter(Boolean)).replace(/^./, (first) => first.toUpperCase());

/** What some reading options do, such as "Treat −200 as empty". */
export const readingInWords = (options) =>
  sentence(Object.entries(options).map(([name, value]) => READING[name]?.(value)));

/** The label of the button that applies the remedy of a warning or a refusal. */
export function remedyInWords(notice) {
  const { step, set } = notice.remedy;
  if (step === "reread") return READING_BY_CODE[notice.code] ?? readingInWords(set);
  const [[field, value]] = Object.entries(set);
  if (field === "params") return sentence([PARAMS_BY_CODE[notice.code] ?? "change that setting"]);
  return sentence([
    TRAINING[field]?.(value, notice) ?? `do without ${fieldInWords(field) ?? "that setting"}`,
  ]);
}
