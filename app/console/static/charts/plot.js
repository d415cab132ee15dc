// A pair of axes in SVG, and the marks that go on them.

import { svg } from "../dom.js";

const MARGIN = { left: 56, right: 18, top: 10, bottom: 40 };
const LONGEST_TITLE = 36;

function tickLabel(value, step) {
  const size = Math.abs(value);
  const notation =
    size >= 1e15 || (size > 0 && size < 1e-3) ? "scientific" : step >= 5000 ? "compact" : "standard";
  return value.toLocaleString("en", { notation, maximumSignificantDigits: 6, useGrouping: step >= 100 });
}

/** Maps values onto pixels from `start` to `end`. Unless `tight`, it reaches out to round numbers. */
function scale({ values, format = tickLabel, marks }, start, end, tight) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (high - low <= Math.abs(high) * 1e-12)
    [low, high] = [low - (Math.abs(low) || 1), high + (Math.abs(high) || 1)];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 5.5);
  const first = tight ? Math.ceil(low / step) : Math.floor(low / step + 1e-9);
  const last = tight ? Math.floor(high / step) : Math.ceil(high / step - 1e-9);
  if (!tight) [low, high] = [first * step, last * step];
  const at = (value) => Number((start + ((value - low) / (high - low)) * (end - start)).toFixed(2));
  const ticks = marks ?? Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step || 0);
  return { at, ticks: ticks.map((value) => ({ position: at(value), label: format(value, step) })) };
}

/** Each axis is { title, values, format }, where `values` must fit. `marks` replace its round ticks. */
export function plot(label, xAxis, yAxis, { wide = false, tight = false } = {}) {
  const [width, height] = wide && innerWidth > 700 ? [480, 330] : [320, 250];
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const [x, y] = [scale(xAxis, left, right, tight), scale(yAxis, bottom, top, tight)];
  const title = (text, attributes) =>
    svg(
      "text",
      { class: "title", ...attributes },
      text.length > LONGEST_TITLE ? `${text.slice(0, LONGEST_TITLE)}…` : text,
    );
  const element = svg(
    "svg",
    {
      class: "plot",
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": `${label}: ${yAxis.title} by ${xAxis.title}`,
    },
    y.ticks.map(({ position, label: text }) => [
      svg("path", { class: "rule", d: `M${left} ${position}H${right}` }),
      svg("text", { class: "end", x: left - 6, y: position + 4 }, text),
    ]),
    x.ticks.map(({ position, label: text }) => svg("text", { x: position, y: bottom + 16 }, text)),
    title(xAxis.title, { x: (left + right) / 2, y: height - 5 }),
    title(yAxis.title, { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }),
  );
  const point = (across, up) => `${x.at(across)} ${y.at(up)}`;
  const path = (d, kind) => d && element.append(svg("path", { class: kind, d }));
  return {
    element,
    line: (xs, ys, kind) =>
      path(xs.map((across, at) => `${at ? "L" : "M"}${point(across, ys[at])}`).join(""), `line ${kind}`),
    segments: (pairs, kind) =>
      path(pairs.map(([from, to]) => `M${point(...from)}L${point(...to)}`).join(""), `line ${kind}`),
    box: (x0, x1, y0, y1, kind) => path(`M${point(x0, y0)}H${x.at(x1)}V${y.at(y1)}H${x.at(x0)}Z`, kind),
    band: (xs, lows, highs, kind) => {
      const [out, back] = [highs, lows].map((ys) => xs.map((across, at) => point(across, ys[at])));
      path(`M${[...out, ...back.toReversed()].join("L")}Z`, kind);
    },
    /** A box whose colour is as strong as `strength`, from 0 to 1. */
    cell: (x0, x1, y0, y1, kind, strength, hint) =>
      element.append(
        svg(
          "path",
          { class: `cell ${kind}`, d: `M${point(x0, y0)}H${x.at(x1)}V${y.at(y1)}H${x.at(x0)}Z`, "fill-opacity": strength },
          svg("title", {}, hint),
        ),
      ),
    dot: (across, up, kind, r, hint) =>
      element.append(
        svg(
          "circle",
          { class: `dot ${kind}`, cx: x.at(across), cy: y.at(up), r },
          hint && svg("title", {}, hint),
        ),
      ),
  };
}
