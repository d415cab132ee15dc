// A model's aliases other than `live`, such as `staging`, and keeping up with their moves.

import { address, refresh } from "../addresses.js";
import { call, everyItem, v1 } from "../api.js";
import { h } from "../dom.js";
import { button, field, form, select, submit } from "../parts/controls.js";
import { card, link } from "../parts/layout.js";
import { eventually } from "../parts/states.js";
import { table } from "../parts/tables.js";

const CHECK_MS = 5000;
const LEAST_GAP_MS = 500;
/** The window's event for a move that was made elsewhere. */
export const MOVED = "aliasmoved";

export const aliasesOf = (name) => everyItem(v1`models/${name}/aliases`);

/** Tells `changed` the aliases whenever they are no longer those `known`, and null if the model is deleted. */
export function followAliases(name, known, signal, changed) {
  let isAsking = false;
  async function check() {
    if (isAsking || document.hidden || !known) return;
    isAsking = true;
    const now = await aliasesOf(name).catch(({ status }) => (status === 404 ? null : known));
    if (!signal.aborted && JSON.stringify(now) !== JSON.stringify(known)) changed((known = now));
    setTimeout(() => (isAsking = false), LEAST_GAP_MS);
  }
  if (signal.aborted) return;
  const timer = setInterval(check, CHECK_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  for (const type of ["focus", "visibilitychange", "input"]) addEventListener(type, check, { signal });
}

/** `move.if_version` is what the page showed, so that another person's move is never undone unseen. */
export const moveAlias = (name, alias, move) => call("PUT", v1`models/${name}/aliases/${alias}`, move);

/** A card. The page is drawn anew after each change. */
export const aliasControls = (model, signal) =>
  card(
    "Other aliases",
    `An alias names one version, as live does. A program that calls ${model.name}@staging follows wherever you point staging.`,
    eventually(async () => {
      const [all, versions] = await Promise.all([
        aliasesOf(model.name),
        everyItem(v1`models/${model.name}/versions`),
      ]);
      const aliases = all.filter(({ alias }) => alias !== "live");
      const cells = ({ alias, version }) => [
        alias,
        link(address("models", `${model.name}@${version}`), `Version ${version}`),
        button("Remove", () => remove(model, alias, signal), "danger"),
      ];
      return [
        aliases.length > 0 &&
          h("div", { class: "aliases" }, table("Aliases", ["Alias", "Points at", "Action"], aliases.map(cells))),
        pointingForm(model, aliases, versions.toReversed(), signal),
      ];
    }),
  );

function pointingForm(model, aliases, versions, signal) {
  const name = h("input", { required: true, placeholder: "staging", list: "aliases", autocomplete: "off" });
  const choice = select(
    versions.map(({ version }) => [version, `Version ${version}`]),
    model.version,
  );
  async function point() {
    const [alias, version] = [name.value.trim(), Number(choice.value)];
    if (alias === "live") throw new Error("To move live, deploy a version or roll back to one.");
    const held = aliases.find((one) => one.alias === alias);
    const ending = held?.canary ? " Its canary ends." : "";
    if (held && !confirm(`Move ${alias} from version ${held.version} to ${version}?${ending}`)) return;
    await moveAlias(model.name, alias, { version, if_version: held?.version });
    if (!signal.aborted) refresh();
  }
  return form(
    point,
    h("div", { class: "fields" }, field("Alias", name), field("Points at", choice)),
    h(
      "datalist",
      { id: "aliases" },
      aliases.map(({ alias }) => h("option", { value: alias })),
    ),
    submit("Set the alias"),
  );
}

async function remove(model, alias, signal) {
  if (!confirm(`Remove the alias ${alias}? Calls to ${model.name}@${alias} will fail. Its version stays.`)) return;
  await call("DELETE", v1`models/${model.name}/aliases/${alias}`);
  if (signal.aborted) return;
  if (location.hash.startsWith(address("models", `${model.name}@${alias}`, "")))
    history.replaceState(null, "", address("models", model.ref, "versions"));
  refresh();
}
