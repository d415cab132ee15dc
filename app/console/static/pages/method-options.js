// The main params of the chosen method, as the service's catalog declares them.

import { fill, h } from "../dom.js";
import { field, select } from "../parts/controls.js";
import { methodFacts } from "../words.js";

function control({ name, default: usual, choices, takes_number: takesNumber }, start) {
  if (!takesNumber) {
    const options = choices.map(({ value, title }) => [value, title]);
    return select(options, choices.some(({ value }) => value === start) ? start : usual, { name });
  }
  const words = choices.map(({ value }) => value);
  return h("input", {
    name,
    value: typeof start === "object" ? null : start,
    inputmode: !words.length && "decimal",
    placeholder: usual ?? (words.length ? `A number, or ${words.join(" or ")}` : "The usual"),
  });
}

/** A default is left unsaid, unless the request said it at the `start`. */
function valueOf({ param: { choices, default: usual }, input, start }) {
  const text = input.value.trim();
  const value =
    choices.find((choice) => String(choice.value) === text)?.value ?? (isFinite(text) ? Number(text) : text);
  return text === "" || (value === usual && start !== usual) ? undefined : value;
}

/** The fields start as the request `given` has them. Call `refresh` after any change. */
export function methodOptions(algorithm, given) {
  const element = h("div", { class: "inline-fields" });
  let [drawnFor, entries] = [null, []];
  function refresh() {
    if (drawnFor !== algorithm.value) {
      const starts = (drawnFor = algorithm.value) === (given.algorithm ?? "auto") ? given.params : null;
      entries = methodFacts(drawnFor).main_params.map((param) => ({
        param,
        start: starts?.[param.name],
        input: control(param, starts?.[param.name]),
      }));
      fill(
        element,
        entries.map(({ param, input }) => field(param.title, input)),
      );
    }
    const holds = ([name, values]) =>
      values.includes(entries.find(({ param }) => param.name === name).input.value);
    for (const { param, input } of entries)
      input.parentElement.hidden = !Object.entries(param.when).every(holds);
  }
  const shown = () => entries.filter(({ input }) => !input.parentElement.hidden);
  const read = () => Object.fromEntries(shown().map((entry) => [entry.param.name, valueOf(entry)]));
  return { element, read, refresh };
}
