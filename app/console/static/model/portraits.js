// What each class looks like, for naive Bayes and GDA where their score has no coefficients.

import { broadCard, muted } from "../parts/layout.js";
import { table } from "../parts/tables.js";
import { number, percent } from "../words.js";
import { termName } from "./terms.js";

const MOST_TERMS = 14;
const MOST_CLASSES = 8;

export function portraitsCard(model, { terms, likelihoods, means }) {
  const described = likelihoods ?? means;
  if (terms || !described) return null;
  const classes = model.classes.slice(0, MOST_CLASSES).map(String);
  // The average of a date is a count of days, which tells a reader nothing.
  const isPlain = ({ columns: [column], level }) =>
    level === null ? model.types[column] === "number" : level !== "" && model.types[column] !== "text";
  const known = described.filter(isPlain);
  const lines = known.slice(0, MOST_TERMS).map((term) => {
    const written = (label) =>
      term.mean && term.level === null
        ? number(term.mean[label], 4)
        : percent((term.mean ?? term.probability)[label]);
    return [termName(model, term), ...classes.map(written)];
  });
  const isCut = lines.length < known.length || classes.length < model.classes.length;
  return (
    lines.length > 0 &&
    broadCard(
      "What each class looks like",
      "The average of each number, and how often each value occurs. A case goes to the class that it fits best.",
      table("Classes", ["Column", ...classes], lines),
      isCut && muted("Only the first columns and classes are shown."),
    )
  );
}
