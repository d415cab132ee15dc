import { address, refresh } from "../addresses.js";
import { get, v1 } from "../api.js";
import { h } from "../dom.js";
import { evaluation } from "../model/evaluating.js";
import { released } from "../model/releases.js";
import { scoredFile } from "../model/scoring.js";
import { button } from "../parts/controls.js";
import { badge, heading, link } from "../parts/layout.js";
import { eventually } from "../parts/states.js";
import { listing } from "../parts/tables.js";
import { watch } from "../watching.js";
import { moment, NONE, number } from "../words.js";

const KINDS = { train: "Training", score: "Scoring with", evaluate: "Evaluating" };
const TONES = { succeeded: "good", failed: "bad" };
export const jobTitle = (job) => `${KINDS[job.kind] ?? job.kind} ${job.model ?? ""}`;
const duration = (job) =>
  job.started_at && job.finished_at
    ? `${number((new Date(job.finished_at) - new Date(job.started_at)) / 1000, 2)} s`
    : NONE;

export const jobsPage = () => [
  heading(
    "Jobs",
    "Training and scoring run in the background, so you may close this page.",
    button("Refresh", refresh),
  ),
  h(
    "section",
    { class: "card" },
    listing({
      url: v1`jobs`,
      label: "Jobs",
      titles: ["Job", "Status", "Asked for", "Took"],
      cells: (job) => [
        link(address("jobs", job.id), jobTitle(job)),
        badge(job.status, TONES[job.status]),
        moment(job.created_at),
        duration(job),
      ],
      whenEmpty: "No jobs yet. Training a model starts one.",
    }),
  ),
];

export async function jobPage(id, signal) {
  const job = await get(v1`jobs/${id}`);
  document.title = `${jobTitle(job)} · Plainfit`;
  const subtitle = `Asked for ${moment(job.created_at)}.`;
  return [heading(jobTitle(job), subtitle), h("div", { class: "card" }, watch(job, signal, outcome))];
}

function outcome(job) {
  if (job.kind === "score") return scoredFile(job.result);
  if (job.kind === "evaluate")
    return eventually(async () => evaluation(job.result, await get(v1`models/${job.model}`).catch(() => null)));
  if (job.result?.promoted !== undefined) return released(job);
  return h("p", {}, "The model is trained. ", link(address("models", job.model), `Open ${job.model}`));
}
