// A fitted method and its settings, as people read them.

import { method, number } from "../words.js";

const KERNELS = { linear: "linear", rbf: "RBF kernel", polynomial: "polynomial kernel" };
const SETTINGS = { l1: "lasso penalty", l2: "ridge penalty", C: "cost of a mistake", gamma: "kernel sharpness" };

export const fittedMethod = (algorithm, { kernel } = {}) =>
  method(algorithm) + (kernel ? `, ${KERNELS[kernel] ?? kernel}` : "");

/** But for the kernel, which is in the method's name. */
export const settings = (params) =>
  Object.entries(params)
    .filter(([name, value]) => name !== "kernel" && typeof value !== "object" && value !== false)
    .map(([name, value]) => {
      const title = SETTINGS[name] ?? name.replaceAll("_", " ");
      if (value === true) return title;
      return `${title} ${typeof value === "number" ? number(value) : value.replaceAll("_", " ")}`;
    })
    .join(", ");
