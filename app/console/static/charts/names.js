// Names from the data, which are often several words without a space.

import { h } from "../dom.js";

/** May break after "_", "." or "/", and where camelCase starts a word, before it must break inside one. */
export const breakable = (name) =>
  h(
    "span",
    { class: "name" },
    String(name)
      .split(/(?<=[_./])(?=\p{L})|(?<=\p{Ll})(?=\p{Lu}\p{Ll})/u)
      .map((word, at) => [at > 0 && h("wbr"), word]),
  );

/** In a sentence, only a name that may not fit a phone's line is broken at all. */
export const prose = (text) => text.split(/(\S{20,})/).map((part, at) => (at % 2 ? breakable(part) : part));
