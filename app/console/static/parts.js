// The pieces that pages are made of, with their loading, empty and error states.

import { get } from "./api.js";
import { fill, h } from "./dom.js";

export const muted = (...text) => h("p", { class: "muted" }, text);
export const empty = (...text) => h("p", { class: "empty" }, text);
export const badge = (text, kind = "") => h("span", { class: `badge ${kind}` }, text);
export const link = (href, ...text) => h("a", { href }, text);
export const address = (...parts) => `#/${parts.map(encodeURIComponent).join("/").replace("%40", "@")}`;

export const heading = (title, subtitle, ...beside) =>
  h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), subtitle && muted(subtitle)), beside);

export const card = (title, explanation, ...content) =>
  h(
    "section",
    { class: "card stack" },
    h("div", {}, h("h2", {}, title), explanation && muted(explanation)),
    content,
  );

export function broadCard(...parts) {
  const element = card(...parts);
  element.classList.add("broad");
  return element;
}

export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);
export const check = (label, box) => h("label", { class: "check" }, box, h("span", {}, label));
export const checkbox = (checked, attributes = {}) =>
  h("input", { type: "checkbox", checked, ...attributes });
export const details = (summary, ...content) =>
  h("details", {}, h("summary", {}, summary), h("div", { class: "stack" }, content));

/** Each option is a value, or a [value, label] pair. */
export function select(options, chosen, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const items = pairs.map(([value, label]) =>
    h("option", { value: String(value), selected: value === chosen }, String(label)),
  );
  return h("select", attributes, items);
}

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

export const records = (label, names, items) =>
  table(
    label,
    names,
    items.map((item) => names.map((name) => h("span", { class: "cell" }, String(item[name] ?? "")))),
  );

export const warnings = (items) =>
  items.length > 0 &&
  h(
    "ul",
    { class: "warnings", "aria-label": "Warnings" },
    items.map((one) => h("li", {}, one.message)),
  );

export const failure = (error, retry) =>
  h(
    "div",
    { class: "failure", role: "alert" },
    h("p", {}, error.message),
    retry && button("Try again", retry),
  );

/** Shows that it is loading, and then what `load` gives, or why it failed. */
export function eventually(load) {
  const place = h("div", { class: "stack" });
  async function attempt() {
    fill(place, h("p", { class: "loading", role: "status" }, "Loading…"));
    try {
      fill(place, await load());
    } catch (error) {
      fill(place, failure(error, attempt));
    }
  }
  attempt();
  return place;
}

/** An event handler that runs once at a time, and shows a failure at the end of its form or section. */
export function guarded(work) {
  let shown;
  return async (event) => {
    event.preventDefault();
    const control = event.currentTarget;
    if (control.ariaBusy) return;
    shown?.remove();
    control.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      if (error.name === "AbortError") return;
      shown = failure(error);
      (control.closest("form, section") ?? document.querySelector("main")).append(shown);
      shown.scrollIntoView({ block: "nearest" });
    } finally {
      control.ariaBusy = null;
    }
  };
}

export const button = (label, work, kind) =>
  h("button", { type: "button", class: kind, onclick: guarded(work) }, label);
export const form = (work, ...content) => h("form", { class: "stack", onsubmit: guarded(work) }, content);
export const submit = (label) => h("div", {}, h("button", { class: "primary" }, label));

/** Text to copy. Browsers offer the clipboard only over TLS or on localhost, so it is selected too. */
export function copyable(label, text) {
  const code = h("pre", { tabindex: 0, role: "group", "aria-label": label }, text);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(text);
    copy.textContent = navigator.clipboard ? "Copied" : "Selected";
  });
  return h("div", { class: "copyable" }, code, copy);
}

/** A table of one of the API's lists, a page at a time. */
export function listing({ url, label, titles, cells, whenEmpty }) {
  const read = (query) => get(`${url}?${new URLSearchParams({ limit: 20, ...query })}`);
  return eventually(async () => {
    let page = await read();
    if (!page.items.length) return empty(whenEmpty);
    const shown = table(label, titles, page.items.map(cells));
    const more = button("Show more", async () => {
      page = await read({ cursor: page.next });
      shown.querySelector("tbody").append(...page.items.map(cells).map(row));
      more.hidden = !page.next;
    });
    return [shown, page.next && more];
  });
}

/** Draws the current page anew. */
export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));
