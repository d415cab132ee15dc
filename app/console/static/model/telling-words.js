// The words that speak most for each side, by their weight and the evidence for it.

import { shareBars } from "../charts/bars.js";
import { h } from "../dom.js";
import { broadCard } from "../parts/layout.js";
import { count } from "../words.js";
import { byClass, sidesOf } from "./classes.js";

const MOST_WORDS = 15;

export function wordsCard(model, { words }) {
  if (!words.length) return null;
  const counted = model.classes ? "in all classes together, not in this one alone" : "in all the rows";
  const explanation = `A bar is longer the harder a word pushes and the more often training saw it. The figure counts it ${counted}. A word seen once is left out.`;
  const content =
    model.classes?.length > 2
      ? byClass(model, words, (own) => wordBars(model, own, own, "c0"))
      : sides(model, words);
  return broadCard("The most telling words", explanation, content);
}

function sides(model, words) {
  const [against, towards] = sidesOf(model);
  const isTowards = (word) => word.class === model.positive && word.strength > 0;
  const side = (title, own, colour) =>
    own.length > 0 && h("figure", {}, h("h3", {}, title), wordBars(model, own, words, colour));
  return h(
    "div",
    { class: "shapes sides" },
    side(towards, words.filter(isTowards), "c0"),
    side(
      against,
      words.filter((word) => !isTowards(word)),
      "c1",
    ),
  );
}

/** Both lists come strongest first, and `all` sets the scale. */
function wordBars({ algorithm, types }, words, all, colour) {
  const manyColumns = Object.values(types).filter((type) => type === "text").length > 1;
  const seen = (amount) => count(amount, algorithm === "naive_bayes" ? "time" : "row");
  return shareBars(
    words.slice(0, MOST_WORDS).map((word) => ({
      label: word.word,
      note: manyColumns && `in ${word.column}`,
      share: Math.abs(word.strength / all[0].strength),
      text: word.seen !== null && seen(Math.round(word.seen)),
      colour,
    })),
  );
}
