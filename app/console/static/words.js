// Numbers, times and the API's names, as people read them.

import { get, v1 } from "./api.js";

const LOCALE = "en";
export const NONE = "–";

export const listed = (names) => new Intl.ListFormat("en-GB").format(names);
export const midSentence = (text) => text.replace(/^./, (first) => first.toLowerCase());

export function number(value, digits = 3) {
  if (value === null || value === undefined) return NONE;
  const size = Math.abs(value);
  const extreme = size >= 1e12 || (size > 0 && size < 1e-4);
  const precision =
    !extreme && size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  const notation = extreme ? "scientific" : "standard";
  return (value || 0).toLocaleString(LOCALE, { notation, ...precision }).replace(/^-/, "−");
}

/** With as many decimals as `largest` needs, so that a column of them lines up. */
export function signed(value, largest) {
  if (largest < 1e-3 || largest >= 1e12) return (value > 0 ? "+" : "") + number(value);
  const decimals = Math.max(0, 2 - Math.floor(Math.log10(largest)));
  const options = {
    signDisplay: "exceptZero",
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  };
  return value.toLocaleString(LOCALE, options).replace(/^-/, "−");
}

/** A share just short of all, or just above none, is never rounded to it. */
export function percent(share) {
  if (share === null || share === undefined) return NONE;
  if (share > 0.999 && share < 1) return ">99.9%";
  if (share > 0 && share < 0.001) return "<0.1%";
  return share.toLocaleString(LOCALE, { style: "percent", maximumFractionDigits: 1 });
}

export const count = (amount, noun) => `${amount.toLocaleString(LOCALE)} ${noun}${amount === 1 ? "" : "s"}`;
export const quoted = (text) => `“${text}”`;
export const moment = (iso) =>
  new Date(iso).toLocaleString(LOCALE, { dateStyle: "medium", timeStyle: "short" });

const algorithms = new Map();
const metrics = new Map();

/** The names below come from the service, so a page waits for this first. */
export async function loadCatalog() {
  if (algorithms.size) return;
  const catalog = await get(v1`catalog`);
  algorithms.set("auto", {
    name: "auto",
    title: "Choose for me",
    params: [],
    families: [],
    takes_exposure: true,
    main_params: catalog.auto_params,
  });
  for (const algorithm of catalog.algorithms) algorithms.set(algorithm.name, algorithm);
  for (const metric of catalog.metrics) metrics.set(metric.name, metric);
}

export const methods = () => [...algorithms.values()].map(({ name, title }) => [name, title]);
export const method = (algorithm) => algorithms.get(algorithm)?.title ?? algorithm;
export const methodFacts = (algorithm) => algorithms.get(algorithm);
export const hasParam = (algorithm, param) => algorithms.get(algorithm).params.includes(param);

export const metricName = (metric) => metrics.get(metric)?.title ?? metric.replaceAll("_", " ");
export const metricMeaning = (metric) => metrics.get(metric).meaning;
export const metricValue = (metric, value) => (metrics.get(metric)?.is_share ? percent : number)(value);
export const higherIsBetter = (metric) => metrics.get(metric)?.higher_is_better;
/** With `measured`, only those that it has: deviance, for one, needs a log link. */
export const mainMetrics = (task, measured) =>
  [...metrics.values()]
    .filter((metric) => metric.task === task && (!measured || metric.name in measured))
    .map(({ name }) => name);
