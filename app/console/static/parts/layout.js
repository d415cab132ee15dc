// Headings, cards and the kinds of text in them.

import { h } from "../dom.js";

export const muted = (...text) => h("p", { class: "muted" }, text);
export const badge = (text, kind = "") => h("span", { class: `badge ${kind}` }, text);
export const link = (href, ...text) => h("a", { href }, text);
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

export const details = (summary, ...content) =>
  h("details", {}, h("summary", {}, summary), h("div", { class: "stack" }, content));

/** Each pair is a name and what is said of it. */
export const facts = (pairs) =>
  h(
    "dl",
    {},
    pairs.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
