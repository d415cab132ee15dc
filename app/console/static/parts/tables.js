// Tables, which scroll sideways where they do not fit.

import { get, v1 } from "../api.js";
import { h } from "../dom.js";
import { moreButton } from "./controls.js";
import { empty, eventually } from "./states.js";

export const row = (cells) =>
  h(
    "tr",
    {},
    cells.map((cell) => h("td", {}, cell)),
  );

export function table(label, titles, rows) {
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      titles.map((title) => h("th", { scope: "col" }, title)),
    ),
  );
  return scroller(label, h("table", {}, head, h("tbody", {}, rows.map(row))));
}

export const scroller = (label, content) =>
  h("div", { class: "scroller", role: "group", "aria-label": label, tabindex: 0 }, content);

/** A table of one of the API's lists, a page at a time. */
export function listing({ url, label, titles, cells, whenEmpty }) {
  const read = (query) => get(`${url}?${new URLSearchParams({ limit: 20, ...query })}`);
  return eventually(async () => {
    let page = await read();
    if (!page.items.length) return empty(whenEmpty);
    // On a phone each item is a block, whose lines carry their own titles.
    const line = (item) => cells(item).map((cell, at) => h("div", { "data-title": titles[at] }, cell));
    const shown = table(label, titles, page.items.map(line));
    shown.classList.add("listing");
    const more = moreButton("Show more", async () => {
      page = await read({ cursor: page.next });
      const rows = page.items.map(line).map(row);
      shown.querySelector("tbody").append(...rows);
      return { first: rows[0], isLast: !page.next };
    });
    return [shown, page.next && more];
  });
}

function inBrief(cell) {
  if (typeof cell !== "number" || Number.isInteger(cell)) return String(cell);
  return String(Number(Math.abs(cell) < 1 ? cell.toPrecision(6) : cell.toFixed(6)));
}

/** A dataset's first rows, with its columns in the order of `names`. */
export const firstRows = (label, dataset, names) =>
  eventually(async () => {
    const { items } = await get(v1`datasets/${dataset}/rows?limit=8`);
    const cells = (item) => names.map((name) => h("span", { class: "cell" }, inBrief(item[name] ?? "")));
    return table(label, names, items.map(cells));
  });
