// Replacing the live version: retraining, the canary, and who did what.

import { address, refresh } from "../addresses.js";
import { call, get, v1 } from "../api.js";
import { h } from "../dom.js";
import { button, check, checkbox, field, form, submit } from "../parts/controls.js";
import { badge, card, link, muted } from "../parts/layout.js";
import { eventually } from "../parts/states.js";
import { listing, table } from "../parts/tables.js";
import { plain } from "../plain.js";
import { count, higherIsBetter, metricName, metricValue, moment, NONE, number, percent } from "../words.js";
import { abilitiesOf } from "./abilities.js";
import { aliasesOf, moveAlias } from "./aliases.js";

const FIRST_SHARE = 0.1;
const NEARLY_NONE = 1e-4;
const MAKERS = {
  train: "trained",
  import: "imported",
  learn: "made by learning",
  forget: "made by forgetting",
};
const CALLERS = { configured: "The configured key", local: "No key" };

const NO_RETRAIN = {
  no_such_alias: "No version is live, so there is no training to repeat.",
  no_request: "The live version was imported, so there is no training to repeat.",
  dataset_deleted: "The live version's dataset has been deleted. Upload the file again, and train on that.",
  dataset_of_records: "The live version was trained on its own predictions' outcomes, which would count twice.",
};

/** Goes on to the model's `tab`, unless the visitor has gone elsewhere meanwhile. */
async function setLive(name, move, tab = "monitor") {
  const from = location.hash;
  await moveAlias(name, "live", move);
  if (location.hash !== from) return;
  history.replaceState(null, "", address("models", name, tab));
  refresh();
}

export const retrainCard = (model, signal) =>
  card(
    "Retrain",
    "Repeats the live version's training on its newest rows, and on every prediction that has an outcome.",
    eventually(async () => {
      const can = await abilitiesOf(model.ref);
      if (can.retrain) return retrainForm(model, can.retrain_if_better, signal);
      const why = NO_RETRAIN[can.why_not.retrain.code];
      return h("p", {}, why ?? "Its settings no longer fit its newest rows. Train from the dataset's page.");
    }),
  );

function retrainForm({ name }, canCompare, signal) {
  const [guarded, note] = [checkbox(canCompare), h("input", { maxlength: 10_000 })];
  async function retrain() {
    const request = { promote: guarded.checked && "if_better", note: note.value.trim() || undefined };
    const job = await call("POST", v1`models/${name}/retrain`, request);
    if (!signal.aborted) location.hash = address("jobs", job.id);
  }
  return form(
    retrain,
    h("div", { class: "fields" }, field("Note", note)),
    canCompare
      ? check("Deploy it if it beats the live version", guarded)
      : muted("Its training holds no rows out to compare on, so the new version waits for you to deploy it."),
    submit("Retrain"),
  );
}

/** The service's reason, with its figures as the console writes them. */
function comparison({ reason, metric, scores }) {
  if (!metric) return plain(reason);
  const figure = (value) => (value > 0 && value < NEARLY_NONE ? "nearly 0" : metricValue(metric, value));
  const figures = /: its \S+ is \S+ against \S+,/;
  if (!figures.test(reason)) return plain(reason.replace(` ${metric} `, ` ${metricName(metric)} `));
  // Rounding must not make a difference look like none.
  const isAlike = figure(scores.new) === figure(scores.live);
  const [own, other] = [scores.new, scores.live].map((value) => (isAlike ? number(value, 6) : figure(value)));
  const way = higherIsBetter(metric) ? "higher" : "lower";
  return plain(reason.replace(figures, `. ${metricName(metric)}, where ${way} is better, is ${own} against ${other},`));
}

/** What the comparison cannot know of the live version, `rival`. */
function cautionAbout(rival, own) {
  if (rival.target !== own.target)
    return `Deploying it gives every caller ${own.target} in place of ${rival.target}, which version ${rival.version} predicts.`;
  const leak = rival.warnings.find(({ code, column }) => code === "leakage" && column && !own.features.includes(column));
  return (
    leak &&
    `Version ${rival.version} is still live, and its score may come of a leak in ${leak.column}, which this one leaves out. If so, no honest version will beat it: deploy this one anyway.`
  );
}

/** The end of a training job that decided whether to deploy. */
export function released({ model, result }) {
  const [name, version] = model.split("@");
  const { promoted, records } = result;
  // The job may be old, so what is live and what can be tried are asked anew.
  async function standing() {
    const [aliases, can] = await Promise.all([aliasesOf(name), abilitiesOf(model)]);
    const live = aliases.find(({ alias }) => alias === "live")?.version;
    const canary = { version: Number(version), share: FIRST_SHARE };
    const isLive = live === canary.version;
    const tryOut = () => setLive(name, { version: live, if_version: live, canary });
    const deploy = () => setLive(name, { version: canary.version, if_version: live }, "overview");
    const waits = !promoted && !isLive;
    const pair = waits && live && (await Promise.all([live, version].map((one) => get(v1`models/${`${name}@${one}`}`))));
    const caution = pair && cautionAbout(...pair);
    return [
      h(
        "p",
        { role: "status" },
        h("strong", {}, `Version ${version} is ${isLive ? "live" : "not deployed"}. `),
        promoted !== isLive && `It was ${promoted ? "" : "not "}deployed when it was trained. `,
        comparison(result),
        waits && live && result.live_version && live !== result.live_version && ` Version ${live} is live now.`,
      ),
      caution && h("p", { class: "caution" }, caution),
      records > 0 && muted(`It was trained with ${count(records, "record")}.`),
      h(
        "div",
        { class: "actions" },
        h("a", { class: "button", href: address("models", model) }, `Open version ${version}`),
        waits && button(live ? "Deploy anyway" : "Deploy", deploy),
        !promoted && can.canary && button(`Try it on ${percent(FIRST_SHARE)} of the requests`, tryOut),
      ),
    ];
  }
  return eventually(() =>
    standing().catch((error) => {
      if (error.status !== 404) throw error;
      return muted(`Version ${version} was trained, and has since been deleted.`);
    }),
  );
}

export function canaryCard({ name }, { version, share, since, main, canary, verdict, metric: by }, metric) {
  const metrics = [...new Set([metric, by].filter(Boolean))];
  const line = (title, read) => [title, read(main), read(canary)];
  const rows = [
    line("Predictions", (side) => number(side.predictions)),
    line("Outcomes", (side) => number(side.outcomes)),
    ...metrics.map((one) => line(metricName(one), (side) => metricValue(one, side.metrics?.[one]))),
  ];
  const deploy = (chosen) => () => setLive(name, { version: chosen, if_version: main.version });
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
