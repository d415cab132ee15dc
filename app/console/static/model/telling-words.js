// The words that speak most for each side, by their weight and the evidence for it.

import { signedBars } from "../charts/bars.js";
import { broadCard } from "../parts/layout.js";
import { count } from "../words.js";
import { byClass, sidesOf } from "./classes.js";

const WORDS_A_SIDE = 8;

export const wordsCard = (model, { words }) =>
  words.length > 0 &&
  broadCard(
    "The most telling words",
    "A bar is longer the harder a word pushes and the more often training saw it, so a word seen once counts for little.",
    model.classes?.length > 2
      ? byClass(model, words, (own) => wordBars(model, own))
      : wordBars(model, words, sidesOf(model)),
  );

function wordBars({ algorithm, classes, positive }, words, sides) {
  const isAgainst = (word) => classes?.length === 2 && word.class !== positive;
  const manyColumns = words.some(({ column }) => column !== words[0].column);
  const seen = (amount) => (algorithm === "naive_bayes" ? `seen ${count(amount, "time")}` : `in ${count(amount, "row")}`);
  const bars = words
    .map((word) => ({
      label: word.word,
      note: manyColumns && `in ${word.column}`,
      value: isAgainst(word) ? -word.strength : word.strength,
      text: word.seen === null ? " " : seen(Math.round(word.seen)),
    }))
    .sort((a, b) => b.value - a.value);
  const against = bars.filter(({ value }) => value < 0).slice(-WORDS_A_SIDE);
  const towards = bars.filter(({ value }) => value > 0).slice(0, WORDS_A_SIDE);
  return signedBars([...towards, ...against], sides);
}
