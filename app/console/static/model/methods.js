// A fitted method and its settings, as people read them.

import { fieldInWords } from "../plain.js";
import { method, methodFacts, midSentence, number } from "../words.js";

const KERNELS = { linear: "linear", rbf: "RBF kernel", polynomial: "polynomial kernel" };

export const fittedMethod = ({ algorithm, params: { kernel } }) =>
  method(algorithm) + (kernel ? `, ${KERNELS[kernel]}` : "");

/** In the training form's words. It leaves out what the form does not offer, and the kernel, which is in the name. */
export function settings({ algorithm, params }) {
  const offered = new Map(methodFacts(algorithm).main_params.map((param) => [param.name, param]));
  const applies = ({ when }) => Object.entries(when).every(([name, values]) => values.includes(params[name]));
  return Object.entries(params)
    .flatMap(([name, value]) => {
      const param = offered.get(name);
      const title = param ? applies(param) && param.title : fieldInWords(name)?.replace(/^(the|an?) /, "");
      if (!title || name === "kernel" || typeof value === "object" || (!param && !value)) return [];
      const said = param?.choices.find((choice) => choice.value === value)?.title ?? value;
      return `${midSentence(title)}: ${typeof said === "number" ? number(said) : midSentence(String(said))}`;
    })
    .join("; ");
}
