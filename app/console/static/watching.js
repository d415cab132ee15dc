// A job's live progress, with a way to cancel it.

import { call, get, Refusal, v1 } from "./api.js";
import { fill, h } from "./dom.js";
import { button } from "./parts/controls.js";
import { muted } from "./parts/layout.js";
import { failure } from "./parts/states.js";

const hasEnded = (job) => !["queued", "running"].includes(job.status);

/** Shows what `succeeded` makes of the job, or its failure or cancel. `ended` is called after any of the three.
 * `mend` gives the button for a failure's remedy. */
export function watch(first, signal, succeeded, ended, mend) {
  const bar = h("progress", { "aria-label": "Progress" });
  const stage = h("span", { role: "status", class: "stage" });
  const cancel = button("Cancel", () => call("POST", v1`jobs/${first.id}/cancel`));
  const place = h("section", { class: "stack" }, h("div", { class: "spread" }, stage, cancel), bar);

  function show(job) {
    stage.textContent = job.status === "queued" ? "Waiting for a worker…" : `${job.progress.stage}…`;
    bar.value = job.progress.fraction;
    if (job.status === "failed") fill(place, failure(new Refusal(job.error.status, job.error), null, mend));
    if (job.status === "cancelled") fill(place, muted("The job was cancelled. Nothing was changed."));
    if (job.status === "succeeded") fill(place, succeeded(job));
    if (hasEnded(job)) ended?.();
  }

  function follow() {
    const events = new EventSource(v1`jobs/${first.id}/events`);
    signal.addEventListener("abort", () => events.close());
    events.onmessage = ({ data }) => {
      const job = JSON.parse(data);
      if (hasEnded(job)) events.close();
      show(job);
    };
    events.onerror = () => {
      stage.textContent = "The connection was lost. Trying again…";
      // The browser gives up on a refusal, and does not say what it was.
      if (events.readyState === EventSource.CLOSED) setTimeout(resume, 2000);
    };
  }

  const resume = () =>
    signal.aborted ||
    get(v1`jobs/${first.id}`).then(follow, (error) =>
      fill(
        place,
        failure(error, () => location.reload()),
      ),
    );

  show(first);
  if (!hasEnded(first) && !signal.aborted) follow();
  return place;
}
