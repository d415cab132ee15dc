// The words that push a prediction furthest each way.

import { signedBars } from "../charts/bars.js";
import { broadCard } from "../parts/layout.js";
import { byClass } from "./classes.js";

const WORDS_A_SIDE = 8;

export const wordsCard = (model, words) =>
  words.length > 0 &&
  broadCard(
    "The most telling words",
    "How far each word pushes the prediction.",
    byClass(model, words, wordBars),
  );

function wordBars(words, sides) {
  const sorted = words.toSorted((a, b) => b.coefficient - a.coefficient);
  const ends = [
    ...sorted.slice(0, WORDS_A_SIDE).filter(({ coefficient }) => coefficient > 0),
    ...sorted.slice(-WORDS_A_SIDE).filter(({ coefficient }) => coefficient < 0),
  ];
  const manyColumns = words.some(({ columns }) => columns[0] !== words[0].columns[0]);
  return signedBars(
    ends.map((word) => ({
      label: word.level,
      title: manyColumns && `In ${word.columns[0]}`,
      value: word.coefficient,
    })),
    sides,
  );
}
