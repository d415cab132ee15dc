// Fields, buttons and forms.

import { v1 } from "../api.js";
import { h } from "../dom.js";
import { failure } from "./states.js";

export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);
export const check = (label, box) => h("label", { class: "check" }, box, h("span", {}, label));
export const checkbox = (checked, attributes = {}) =>
  h("input", { type: "checkbox", checked, ...attributes });
/** Each option is a value, or a [value, label] pair. */
export function select(options, chosen, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const items = pairs.map(([value, label]) =>
    h("option", { value: String(value), selected: value === chosen }, String(label)),
  );
  return h("select", attributes, items);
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

/** A button that shows more. Once it has shown the last and goes, the focus moves to the first that it showed. */
export function moreButton(label, showMore) {
  const more = button(label, async () => {
    const { first, isLast } = await showMore();
    more.hidden = isLast;
    if (isLast && first) Object.assign(first, { tabIndex: -1 }).focus();
  });
  return more;
}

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

export const downloadLink = (dataset, label, kind = "") =>
  h("a", { class: `button ${kind}`, href: v1`datasets/${dataset}/download`, download: true }, label);
