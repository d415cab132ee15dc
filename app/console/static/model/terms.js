// The terms of a linear score, made ready to be compared.

import { inColourOrder } from "./classes.js";

/** Gives the `words` of text columns, and the `others`. */
export function termsOf(model, parameters) {
  const isWord = (term) => term.level !== null && model.types[term.columns[0]] === "text";
  const given = parameters.terms ?? weighed(model, parameters.likelihoods?.filter(isWord) ?? []);
  const terms = centred(given.filter(({ columns }) => columns.length));
  // A run of characters, such as "~[car", tells a reader less than the words that hold it.
  const words = terms.filter((term) => isWord(term) && !term.level.startsWith("~"));
  return { words, others: terms.filter((term) => !isWord(term)) };
}

/** Beside a Gaussian column, naive Bayes has no terms, but its words still add fixed weights. */
function weighed(model, words) {
  return words
    .flatMap(({ term, columns, level, likelihood, probability }) => {
      const weight = (label) =>
        Math.log(probability[label]) - (likelihood === "bernoulli" ? Math.log1p(-probability[label]) : 0);
      const termOf = (label, coefficient) => ({ term, columns, level, class: label, coefficient });
      if (model.classes.length > 2) return model.classes.map((label) => termOf(label, weight(label)));
      const [positive, negative] = inColourOrder(model);
      return termOf(null, weight(positive) - weight(negative));
    })
    .filter(({ coefficient }) => Number.isFinite(coefficient));
}

/** Past two classes, only the differences between them count: naive Bayes gives every word a weight below 0. */
function centred(terms) {
  if (!terms.length || terms[0].class === null) return terms;
  if ("centred" in terms[0]) return terms.map((term) => (term.interval ? term : { ...term, coefficient: term.centred }));
  const alike = Map.groupBy(terms, ({ term, columns, level }) => JSON.stringify([term, columns, level]));
  return [...alike.values()].flatMap((ofEachClass) => {
    // Where there are intervals, the service has centred the weights already.
    if (ofEachClass.some(({ coefficient, interval }) => coefficient === null || interval)) return ofEachClass;
    const mean = ofEachClass.reduce((sum, { coefficient }) => sum + coefficient, 0) / ofEachClass.length;
    return ofEachClass.map((term) => ({ ...term, coefficient: term.coefficient - mean }));
  });
}

export function termName(model, { term, columns, level }) {
  const [column] = columns;
  if (level === null || columns.length > 1) return term;
  if (level && model.types[column] === "date") return `${column}: ${level.replace("=", " is ")}`;
  const [, from, to] = (model.types[column] === "number" && level.match(/^\[(.+), (.+)\)$/)) || [];
  if (from === "-inf") return `${column} is under ${to}`;
  if (from) return `${column} is ${from} ${to === "inf" ? "or more" : `to ${to}`}`;
  return `${column} is ${level || "empty"}`;
}
