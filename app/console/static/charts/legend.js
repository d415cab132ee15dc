// Which colour stands for what.

import { h } from "../dom.js";
import { breakable } from "./names.js";

// The classes c0 to c7 in charts.css.
export const COLOURS = 8;

export const legend = (labels, colours = labels.map((_, at) => `c${at}`)) =>
  h(
    "ul",
    { class: "legend" },
    labels.map((label, at) => h("li", {}, h("i", { class: colours[at] }), breakable(label))),
  );
