// Replacing the live version: retraining, the canary, and who did what.

import { address, refresh } from "../addresses.js";
import { call, v1 } from "../api.js";
import { h } from "../dom.js";
import { button, check, checkbox, field, form, submit } from "../parts/controls.js";
import { badge, card, link, muted } from "../parts/layout.js";
import { listing, table } from "../parts/tables.js";
import { plain } from "../plain.js";
import { count, metricName, metricValue, moment, NONE, number, percent } from "../words.js";

const FIRST_SHARE = 0.1;
const MAKERS = {
  train: "trained",
  import: "imported",
  learn: "made by learning",
  forget: "made by forgetting",
};
const CALLERS = { configured: "The configured key", local: "No key" };

const setLive = (name, body) => call("PUT", v1`models/${name}/aliases/live`, body);

export function retrainCard({ name }) {
  const [guarded, note] = [checkbox(true), h("input", { maxlength: 10_000 })];
  async function retrain() {
    const request = { promote: guarded.checked && "if_better", note: note.value.trim() || undefined };
    const job = await call("POST", v1`models/${name}/retrain`, request);
    location.hash = address("jobs", job.id);
  }
  return card(
    "Retrain",
    "Repeats the live version's training on its newest rows, and on every prediction that has an outcome.",
    form(
      retrain,
      h("div", { class: "fields" }, field("Note", note)),
      check("Deploy it if it beats the live version", guarded),
      submit("Retrain"),
    ),
  );
}

/** The end of a training job that decided whether to deploy. */
export function released({ model, result }) {
  const [name, version] = model.split("@");
  const { promoted, reason, records, live_version: live } = result;
  async function tryOut() {
    await setLive(name, {
      version: live,
      if_version: live,
      canary: { version: +version, share: FIRST_SHARE },
    });
    history.replaceState(null, "", address("models", name, "monitor"));
    refresh();
  }
  return [
    h(
      "p",
      { role: "status" },
      h("strong", {}, `Version ${version} is ${promoted ? "live" : "not deployed"}. `),
      plain(reason),
    ),
    records > 0 && muted(`It was trained with ${count(records, "record")}.`),
    h(
      "div",
      { class: "actions" },
      h("a", { class: "button", href: address("models", model) }, `Open version ${version}`),
      !promoted && live && button(`Try it on ${percent(FIRST_SHARE)} of the requests`, tryOut),
    ),
  ];
}

export function canaryCard({ name }, { version, share, since, main, canary, verdict, metric: by }, metric) {
  const metrics = [...new Set([metric, by].filter(Boolean))];
  const line = (title, read) => [title, read(main), read(canary)];
  const rows = [
    line("Predictions", (side) => number(side.predictions)),
    line("Outcomes", (side) => number(side.outcomes)),
    ...metrics.map((one) => line(metricName(one), (side) => metricValue(one, side.metrics?.[one]))),
  ];
  const deploy = (chosen) => async () => {
    await setLive(name, { version: chosen, if_version: main.version });
    history.replaceState(null, "", address("models", name, "monitor"));
    refresh();
  };
  const finding = {
    better: [badge("Better", "good"), " On outcomes it beats the live version by more than chance."],
    worse: [badge("Worse", "bad"), " On outcomes it trails the live version by more than chance."],
    undecided: [badge("Undecided"), " The outcomes so far do not tell the two apart."],
  };
  return card(
    "Canary",
    `Version ${version} answers ${percent(share)} of the requests, since ${moment(since)}.`,
    h("p", {}, finding[verdict]),
    table("Canary against live", ["Since then", `Live (${main.version})`, `Canary (${version})`], rows),
    h(
      "div",
      { class: "actions" },
      button(`Deploy ${version}`, deploy(version), verdict === "better" && "primary"),
      button("End the canary", deploy(main.version)),
    ),
  );
}

function happened(name, { action, cause, alias, version, previous, canary }) {
  if (action === "created")
    return [link(address("models", `${name}@${version}`), `Version ${version}`), ` was ${MAKERS[cause]}`];
  if (action === "deleted") return `Version ${version} was ${cause === "pruning" ? "pruned" : "deleted"}`;
  if (version === null) return `The alias ${alias} was deleted`;
  const move =
    previous === version
      ? `stays at ${version}`
      : `moved ${previous ? `from ${previous} ` : ""}to ${version}`;
  return `${alias} ${move}${canary ? `, with ${canary.version} as a canary on ${percent(canary.share)}` : ""}`;
}

export const historyCard = ({ name }) =>
  card(
    "History",
    "Each version made or deleted, and each move of an alias.",
    listing({
      url: v1`models/${name}/history`,
      label: "History",
      titles: ["What", "When", "By"],
      cells: (event) => [
        happened(name, event),
        moment(event.at),
        event.key_name ?? CALLERS[event.key] ?? NONE,
      ],
      whenEmpty: "Nothing yet.",
    }),
  );
