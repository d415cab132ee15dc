// Which columns move the predictions most.

import { shareBars } from "../charts/bars.js";
import { card } from "../parts/layout.js";
import { percent } from "../words.js";

const MOST_COLUMNS = 12;

export function importanceCard(model, { importance }) {
  const sizes = Object.entries(importance ?? {}).sort(([, a], [, b]) => b - a);
  const total = sizes.reduce((sum, [, size]) => sum + size, 0);
  if (sizes.length < 2 || !total) return null;
  const bars = sizes
    .slice(0, MOST_COLUMNS)
    .map(([label, size]) => ({ label, share: size / sizes[0][1], text: percent(size / total) }));
  const cut = sizes.length > MOST_COLUMNS && ` The first ${MOST_COLUMNS} of ${model.features.length}.`;
  const explanation = ["Each column's share of how far the training rows are pushed, either way.", cut];
  return card("Which columns matter most", explanation, shareBars(bars));
}
