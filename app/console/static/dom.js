// Builds elements. A child that is not a node becomes text, so no string is ever read as HTML.

const isShown = (value) => value !== null && value !== undefined && value !== false;
const shown = (children) => children.flat(Infinity).filter(isShown);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    // The content security policy refuses a style attribute, and allows this.
    else if (name === "style") Object.assign(element.style, value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...shown(children));
  return element;
}

export const h = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** If the focus was on something that goes, it stays at that place in the page. */
export function fill(element, ...children) {
  const hadFocus = element.contains(document.activeElement);
  element.replaceChildren(...shown(children));
  if (!hadFocus) return;
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}
