// Taking a file from the visitor, and sending it with its progress shown.

import { upload, v1 } from "./api.js";
import { fill, h } from "./dom.js";
import { button } from "./parts/controls.js";
import { muted } from "./parts/layout.js";
import { failure } from "./parts/states.js";
import { percent } from "./words.js";

/** Gives the dataset, or null after a failure or a cancel. Progress and failure are shown in `place`, and
 * so is the `remedy` for a file that cannot be read. The rows go `after` those of that dataset, if given. */
export async function sendFile(file, options, place, signal, remedy, after) {
  const cancel = new AbortController();
  const bar = h("progress", { value: 0, "aria-label": "Upload" });
  const stage = h("span", {}, `Uploading ${file.name}`);
  fill(
    place,
    h(
      "div",
      { class: "spread" },
      stage,
      button("Cancel", () => cancel.abort()),
    ),
    bar,
  );
  function report(share) {
    stage.textContent = share < 1 ? `Uploading ${file.name}: ${percent(share)}` : `Reading ${file.name}…`;
    if (share < 1) bar.value = share;
    else bar.removeAttribute("value");
  }
  try {
    const url = after ? v1`datasets/${after.id}/append` : v1`datasets`;
    const dataset = await upload(url, file, options, report, AbortSignal.any([signal, cancel.signal]));
    fill(place);
    return dataset;
  } catch (error) {
    fill(
      place,
      error.name === "AbortError" ? muted("The upload was cancelled.") : failure(error),
      error.status === 422 && remedy,
    );
    return null;
  }
}

export function dropZone(invitation, take, ...otherWays) {
  const picker = h("input", { type: "file", hidden: true });
  picker.addEventListener("change", () => {
    const [file] = picker.files;
    picker.value = "";
    if (file) take(file);
  });
  const zone = h(
    "div",
    {
      class: "drop",
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: ({ dataTransfer }) => {
        zone.classList.remove("over");
        if (dataTransfer.files.length) take(dataTransfer.files[0]);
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
    picker,
  );
  return zone;
}
