// A driver's groups, effects and doubts, in words.

import { listed, number, percent, quoted } from "../words.js";

const isYear = (value) => value === null || (Number.isInteger(value) && value >= 1800 && value <= 2200);

export function groupName({ groups }, { level, start, stop }) {
  if (start === null) return level === null ? "empty" : String(level);
  // A date is text, whose day comes first.
  const isPlain = typeof start === "string" || groups.every((one) => isYear(one.start) && isYear(one.stop));
  const [from, to] = [start, stop].map((value) => (isPlain ? String(value).slice(0, 10) : number(value, 4)));
  return from === to ? from : `${from} to ${to}`;
}

const condition = (driver, group) => (group.level === null ? groupName(driver, group) : quoted(group.level));

/** An effect is an average over a sample of rows, so further digits would be noise. */
const rounded = (effect) => Number(effect.toPrecision(3));

/** How the effects on one class, or on a number, are named and written. */
export function unitOf(model, unit, label) {
  if (unit === "target") {
    const subject = model.exposure ? `${model.target} for one unit of ${model.exposure}` : model.target;
    return { subject, of: rounded, amount: (size) => number(rounded(size)), observed: number };
  }
  return {
    subject:
      unit === "share"
        ? `the share of rows that it calls ${quoted(label)}`
        : `the chance that ${model.target} is ${quoted(label)}`,
    of: (effect) => 100 * effect,
    amount: (size) => `${number(100 * size, 2)} point${number(100 * size, 2) === "1" ? "" : "s"}`,
    observed: percent,
  };
}

export const isSample = (model, { rows }) => rows < model.rows && !model.metrics_from;

export const mayBeLuck = ({ interval }) => interval !== null && interval[0] <= 0 && interval[1] >= 0;

export const strongest = ({ groups }) =>
  groups.slice(1).sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect))[0];
export const reversed = (driver) => strongest(driver).reversed_by !== null;

export function effectSentence(driver, unit, approximate) {
  const [group, [first]] = [strongest(driver), driver.groups];
  const [own, base] = [group, first].map((one) => condition(driver, one));
  const size = `${approximate ? "roughly " : ""}${unit.amount(Math.abs(group.effect))} ${group.effect < 0 ? "lower" : "higher"}`;
  return `With all else the same, it puts ${unit.subject} ${size} where ${driver.column} is ${own} than where it is ${base}${mayBeLuck(group) ? ", though that may be luck" : ""}.`;
}

export function reversal(driver, unit, sampled) {
  const group = strongest(driver);
  if (group.explained_by) return `${driver.column} has no clear effect of its own. ${doubt(driver)}`;
  if (!reversed(driver)) return null;
  const { column, groups } = driver;
  const [from, to] = [groups[0], group].map(
    (one) => `${unit.observed(one.observed)} where it is ${condition(driver, one)}`,
  );
  const what = driver.class === null ? `the mean of ${unit.subject}` : `the share of ${quoted(driver.class)}`;
  const [seen, said] = group.effect < 0 ? ["rises", "fall"] : ["falls", "rise"];
  const cause = group.reversed_by.length
    ? `It puts the difference down to ${listed(group.reversed_by)}, which ${group.reversed_by.length > 1 ? "go" : "goes"} with ${column}, so do not read this effect by itself.`
    : "Do not rely on this effect.";
  return `${column} points the other way in ${sampled ? "a sample of " : ""}the file: ${what} ${seen} from ${from} to ${to}, while the model shows a ${said}${mayBeLuck(group) ? ", which may be luck" : ""}. ${cause}`;
}

/** In short, for a picture that shows the figures. */
export function doubt(driver) {
  const { explained_by: credited } = strongest(driver);
  if (credited)
    return `The file shows a clear difference, which the model gives to ${credited.length ? listed(credited) : "other columns"}.`;
  if (!reversed(driver))
    return driver.overlaps.length > 0 && `Unreliable by itself: it overlaps with ${listed(driver.overlaps)}.`;
  const { reversed_by: others } = strongest(driver);
  return `The file goes the other way${others.length ? `, which the model puts down to ${listed(others)}` : ""}.`;
}

export function overlap(drivers) {
  const pairs = drivers
    // Two that overlap only each other are said once.
    .filter(
      ({ column, overlaps }, at) =>
        !drivers.slice(0, at).some((one) => `${[one.column, one.overlaps]}` === `${[overlaps, column]}`),
    )
    .map(({ column, overlaps }) => `${column} overlaps with ${listed(overlaps)}`);
  return (
    pairs.length > 0 &&
    `${pairs.join("; ")}. How the model splits an effect between such columns is unreliable.`
  );
}

export const sharedFacts = (driver) =>
  driver.groups.flatMap((group) => {
    const alike = Map.groupBy(Object.entries(group.same_as), ([, value]) => value);
    const others = [...alike].map(
      ([value, own]) => `${value === null ? "a gap" : quoted(value)} in ${listed(own.map(([name]) => name))}`,
    );
    const name = quoted(groupName(driver, group));
    return others.length
      ? `${name} is the same fact as ${others.join("; and ")}. It is counted once, here.`
      : [];
  });
