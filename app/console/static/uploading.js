// Taking a file from the visitor, and sending it with its progress shown.

import { address, LEFT } from "./addresses.js";
import { call, upload, v1 } from "./api.js";
import { fill, h } from "./dom.js";
import { button } from "./parts/controls.js";
import { link, muted } from "./parts/layout.js";
import { failure } from "./parts/states.js";
import { percent } from "./words.js";

const underWay = new Set();
addEventListener("beforeunload", (event) => underWay.size && event.preventDefault());
// Where an upload goes on once its page is left.
const tray = h("aside", { class: "tray stack", "aria-label": "Uploads" });
document.body.append(tray);

/** Gives the dataset, or null after a failure or a cancel. `signal` cancels too, unless the page was left.
 * Progress and failure are shown in `place`. So is what `help` makes of the refusal of a file that cannot be
 * read. The rows go `after` those of that dataset, if given. */
export async function sendFile(file, options, place, signal, help, after) {
  const [stop, cancelled] = [new AbortController(), Promise.withResolvers()];
  const bar = h("progress", { value: 0, "aria-label": "Upload" });
  const stage = h("span", {}, `Uploading ${file.name}`);
  let isSent = false;
  function report(share) {
    isSent = share === 1;
    stage.textContent = isSent ? `Reading ${file.name}…` : `Uploading ${file.name}: ${percent(share)}`;
    if (isSent) bar.removeAttribute("value");
    else bar.value = share;
  }
  const url = after ? v1`datasets/${after.id}/append` : v1`datasets`;
  const sending = upload(url, file, options, report, stop.signal);
  underWay.add(sending);
  sending.catch(() => {}).finally(() => underWay.delete(sending));

  function cancel() {
    // The service keeps a file that has all arrived, whether or not anyone waits for the answer.
    if (!isSent) stop.abort();
    sending.then(({ id }) => call("DELETE", v1`datasets/${id}`)).catch(() => {});
    cancelled.resolve(null);
  }
  const shown = h(
    "div",
    { class: "stack" },
    h("div", { class: "spread" }, stage, button("Cancel", cancel)),
    bar,
  );
  fill(place, shown);
  const abandon = () => (signal.reason === LEFT ? tray.append(shown) : cancel());
  signal.addEventListener("abort", abandon);
  function end(...content) {
    signal.removeEventListener("abort", abandon);
    const close = button("Close", () => shown.remove());
    if (signal.aborted)
      fill(shown, h("div", { class: "spread" }, h("div", { role: "status" }, content), close));
    else fill(place, content);
    return null;
  }

  try {
    const dataset = await Promise.race([sending, cancelled.promise]);
    if (!dataset) return end(muted("The upload was cancelled, and nothing is kept."));
    if (signal.aborted) return end(link(address("datasets", dataset.id), file.name), " is uploaded.");
    return end() ?? dataset;
  } catch (error) {
    if (error.name === "AbortError") return end(muted("The upload was cancelled, and nothing is kept."));
    if (signal.aborted) return end(`${file.name} was not uploaded.`, failure(error));
    if (error.status !== 422) return end(failure(error));
    return end(help(error));
  }
}

export function dropZone(invitation, take, ...otherWays) {
  const picker = h("input", { type: "file", hidden: true });
  picker.addEventListener("change", () => {
    dropped([...picker.files]);
    picker.value = "";
  });
  const complaint = h("div");
  function dropped(files) {
    const message = `${files.length} files were dropped, and none was taken. Drop one at a time.`;
    fill(complaint, files.length > 1 && failure(new Error(message)));
    if (files.length === 1) take(files[0]);
  }
  const zone = h(
    "div",
    {
      class: "drop",
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: ({ dataTransfer }) => {
        zone.classList.remove("over");
        dropped(dataTransfer.files);
      },
    },
    h("strong", {}, invitation),
    muted("CSV, Excel, Parquet or JSON, with one row for each case"),
    h(
      "div",
      { class: "actions" },
      button("Choose a file", () => picker.click(), "primary"),
      otherWays,
    ),
    complaint,
    picker,
  );
  return zone;
}
