// A prediction's request as curl, Python and JavaScript. Each quotes the user's text for its own language.

import { v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { copyable } from "../parts/controls.js";
import { link, muted } from "../parts/layout.js";
import { MOVED } from "./aliases.js";

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const json = (body, indent = "") => JSON.stringify(body, null, 2).replaceAll("\n", `\n${indent}`);
// Strings are matched first, so that a word inside one is left alone.
const python = (text) =>
  text.replace(
    /"(?:[^"\\]|\\.)*"|true|false|null/g,
    (token) => ({ true: "True", false: "False", null: "None" })[token] ?? token,
  );
// In an object literal, that one key would set the prototype.
const javascript = (text) => text.replace(/^( *)("__proto__"):/gm, "$1[$2]:");

const LANGUAGES = {
  curl: (url, body, keyed) => [
    `curl ${shellQuoted(url)} \\`,
    keyed && '  -H "Authorization: Bearer $PLAINFIT_API_KEY" \\',
    "  -H 'Content-Type: application/json' \\",
    `  -d ${shellQuoted(json(body, "  "))}`,
  ],
  Python: (url, body, keyed) => [
    keyed && "import os",
    "import httpx\n",
    "response = httpx.post(",
    `    "${url}",`,
    keyed && '    headers={"Authorization": "Bearer " + os.environ["PLAINFIT_API_KEY"]},',
    `    json=${python(json(body, "    "))},`,
    ")",
    "print(response.json())",
  ],
  JavaScript: (url, body, keyed) => [
    `const response = await fetch("${url}", {`,
    '  method: "POST",',
    `  headers: { "Content-Type": "application/json"${keyed ? ", Authorization: `Bearer ${process.env.PLAINFIT_API_KEY}`" : ""} },`,
    `  body: JSON.stringify(${javascript(json(body, "  "))}),`,
    "});",
    "console.log(await response.json());",
  ],
};

export function snippets(model, signal) {
  const code = h("div", { class: "stack" });
  let [language, request] = ["curl", null];
  const choices = Object.keys(LANGUAGES).map((name) =>
    h("button", { type: "button", onclick: () => show(request, name) }, name),
  );
  function show(body, chosen = language) {
    [request, language] = [body, chosen];
    // A program that names the model alone follows each deploy.
    const ref = model.aliases.includes("live") ? model.name : model.ref;
    const lines = LANGUAGES[language](v1`models/${ref}/predict`, body, document.body.dataset.keys === "on");
    fill(
      code,
      copyable(`The call in ${language}`, lines.filter(Boolean).join("\n")),
      muted(link(v1`models/${ref}/docs`, "This model's own API page"), " lists every option."),
    );
    for (const choice of choices) choice.ariaPressed = String(choice.textContent === language);
  }
  addEventListener(MOVED, () => show(request), { signal });
  return { show, element: [h("div", { class: "actions" }, choices), code] };
}
