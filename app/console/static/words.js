// Numbers, times and the API's names, as people read them.

const LOCALE = "en";
export const NONE = "–";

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

export const METHODS = {
  auto: "Choose for me",
  linear_regression: "Linear regression",
  logistic_regression: "Logistic regression",
  naive_bayes: "Naive Bayes",
  gda: "Gaussian discriminant",
  perceptron: "Perceptron",
  svm: "Support vector machine",
  rate: "Rates by group",
};
export const method = (algorithm) => METHODS[algorithm] ?? algorithm;

const METRICS = {
  accuracy: ["Accuracy", "How often the prediction is right. Higher is better."],
  roc_auc: ["ROC AUC", "How often a row of a class is ranked above a row that is not of it. 1 is perfect."],
  log_loss: [
    "Log loss",
    "How far off the stated chances are. Being sure and wrong costs most. 0 is perfect.",
  ],
  mae: ["Average miss", "How far a prediction is from the truth, on average. 0 is perfect."],
  rmse: ["RMSE", "Like the average miss, but large misses count for more. 0 is perfect."],
  r2: ["R²", "The share of the variation between rows that the model accounts for. 1 is perfect."],
};
export const metricName = (metric) => METRICS[metric]?.[0] ?? metric.replaceAll("_", " ");
export const metricMeaning = (metric) => METRICS[metric][1];
export const metricValue = (metric, value) => (metric === "accuracy" ? percent(value) : number(value));
export const higherIsBetter = (metric) => ["accuracy", "roc_auc", "r2"].includes(metric);
export const mainMetrics = (task) =>
  task === "regression" ? ["mae", "rmse", "r2"] : ["accuracy", "roc_auc", "log_loss"];

export const settings = (params) =>
  Object.entries(params)
    .filter(([, value]) => typeof value !== "object")
    .map(([name, value]) => `${name} ${typeof value === "number" ? number(value) : value}`)
    .join(", ");
