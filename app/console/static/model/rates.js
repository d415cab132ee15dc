// The groups of a `rate` model, with the highest rates first.

import { shareBars } from "../charts/bars.js";
import { broadCard } from "../parts/layout.js";
import { percent, quoted } from "../words.js";

const MOST_GROUPS = 12;

export function ratesCard(model, { groups, coverage }) {
  if (!groups) return null;
  const label = String(model.positive ?? model.classes[0]);
  const bars = groups
    .toSorted((a, b) => b.posterior_mean[label] - a.posterior_mean[label])
    .slice(0, MOST_GROUPS)
    .map((group) => ({
      label:
        Object.entries(group.group)
          .map(([column, level]) => `${column} is ${level ?? "empty"}`)
          .join(", ") || "All rows",
      note: group.credible_interval[label].map(percent).join(" to "),
      share: group.posterior_mean[label],
      text: percent(group.posterior_mean[label]),
    }));
  return broadCard(
    `Rate of ${quoted(label)} by group`,
    `The highest rates, each with its ${percent(coverage)} interval.`,
    shareBars(bars),
  );
}
