// The service's messages in the console's own words, which are in phrases.txt.

import { send } from "./api.js";

const HOLE = /\{(?:field)?\}/g;
let [phrases, fields] = [[], new Map()];

const literally = (text) => text.replace(/[^\w ]/g, "\\$&");

export async function loadPhrases() {
  if (phrases.length) return;
  const book = await (await send(new URL("phrases.txt", import.meta.url))).text();
  const lines = [...book.matchAll(/^([^#\n].*?) => ?(.*)$/gm)].map(([, theirs, ours]) => [theirs, ours]);
  const isField = ([theirs]) => /^\{[\w.]+\}$/.test(theirs);
  fields = new Map(lines.filter(isField).map(([theirs, ours]) => [theirs.slice(1, -1), ours]));
  phrases = lines.filter((line) => !isField(line)).map(([theirs, ours]) => phrase(theirs, ours));
}

function phrase(theirs, ours) {
  const holes = theirs.match(HOLE) ?? [];
  const anyField = `(${[...fields.keys()].map(literally).join("|")})`;
  const patterns = holes.map((hole) => (hole === "{}" ? "(.*?)" : anyField));
  const body = theirs.split(HOLE).map((text, at) => literally(text) + (patterns[at] ?? ""));
  // What follows a quote mark is a user's own text. A last hole or full stop reaches to the end of a word.
  const [start, end] = [/^\w/.test(theirs) ? '(?<!["\\w])' : "", /[.}]$/.test(theirs) ? "(?= |$)" : ""];
  const pattern = new RegExp((ours ? "" : " ?") + start + body.join("") + end, "gs");
  const filled = (found) => holes.map((hole, at) => (hole === "{}" ? found[at] : fields.get(found[at])));
  return (text) =>
    text.replace(pattern, (_, ...found) => {
      const parts = filled(found);
      return ours.replace(HOLE, () => parts.shift());
    });
}

/** A message of the service's, with no option or route in it. */
export const plain = (message) => phrases.reduce((text, reword) => reword(text), message);

export const fieldInWords = (name) => fields.get(name);
