// A file, how it is read, and one job on it: what Score and Evaluate share.

import { call, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { readingFields } from "../pages/reading-options.js";
import { button } from "../parts/controls.js";
import { details, muted } from "../parts/layout.js";
import { failure, warnings } from "../parts/states.js";
import { markersIn, remedyInWords } from "../remedies.js";
import { dropZone, sendFile } from "../uploading.js";
import { watch } from "../watching.js";
import { quoted } from "../words.js";
import { abilitiesOf } from "./abilities.js";

/** A name means its newest upload, so the file's own could pass for the training dataset. */
function nameFor(file, model) {
  const stem = file.name.replace(/\.[^.]*(\.gz)?$/, "").replace(/[\p{C}\p{Z}/]/gu, " ");
  return `${[...stem].slice(0, 100).join("")}-for-${model.name}`;
}

const loosely = (name) => name.normalize("NFKC").toLowerCase().replace(/\s/g, "");

/** The model's own rules read the cells, so the upload's guesses about a column play no part. Only a likely
 * marker of an empty cell does, in a column that the job reads, if neither the model nor the visitor named it. */
function bearsOnTheJob({ column, remedy }, markers, told) {
  if (!column) return true;
  const [, own] = markers.find(([name]) => loosely(name) === loosely(column)) ?? [];
  if (!own) return false;
  const known = [...own, ...markersIn(told)].map((marker) => marker.toLowerCase());
  return markersIn(remedy?.set.missing).some((marker) => !known.includes(marker.toLowerCase()));
}

// The upload read such cells as missing, but the job refuses their rows.
const asTheJobReads = (notice) =>
  notice.code === "unreadable_cells"
    ? { ...notice, message: `Column ${quoted(notice.column)} has cells that the model cannot read. They may stand for empty ones.` }
    : notice;

/** `request` gives the job's options for a dataset, and `outcome` draws its result. `onRead` is told of
 * each dataset, and given null once that is outdated. The work goes on when the visitor leaves the tab. */
export function fileJob(model, { verb, invitation, again, request, outcome, onRead }) {
  const [place, readingPlace] = [h("div", { class: "stack" }), h("div", { oninput: readOtherwise })];
  const options = details("Say how to read the file", readingPlace);
  let reading, file, dataset, turn, redraw;

  function readWith(given) {
    reading = readingFields(given);
    fill(readingPlace, reading.element);
  }

  function hold(read) {
    dataset = read;
    onRead?.(read);
  }

  /** Each turn draws in an element of its own, so nothing that ends late can reach the page. */
  function nextTurn() {
    turn?.abort();
    [turn, redraw] = [new AbortController(), null];
    const own = h("div", { class: "stack" });
    fill(place, h("h3", {}, file.name), own);
    return [own, turn.signal];
  }

  async function run() {
    const [own, signal] = nextTurn();
    if (!dataset) {
      const given = { ...reading.values(), name: nameFor(file, model) };
      const sent = await sendFile(file, given, own, signal, (error) => failure(error, null, mending));
      if (!sent || signal.aborted) return;
      hold(sent);
    }
    const [{ warnings: guesses }, told] = [dataset, reading.values().missing];
    let doubts;
    try {
      const body = { dataset: dataset.id, ...request(dataset) };
      const markers = Object.entries((await abilitiesOf(model.ref)).markers).filter(
        ([name]) => verb === "evaluate" || name === model.exposure || model.features.includes(name),
      );
      doubts = warnings(guesses.filter((one) => bearsOnTheJob(one, markers, told)).map(asTheJobReads), mending);
      const job = await call("POST", v1`models/${model.ref}/${verb}`, body, signal);
      fill(own, doubts, watch(job, signal, finished));
    } catch (error) {
      if (signal.aborted) return;
      if (error.code !== "no_such_dataset") return fill(own, failure(error), doubts);
      hold(null);
      await run();
    }
  }

  function mending(notice) {
    if (notice.remedy?.step !== "reread") return null;
    return button(remedyInWords(notice), () => {
      readWith({ ...reading.values(), ...notice.remedy.set });
      options.open = true;
      take(file);
    });
  }

  function finished({ result }) {
    const shown = h("div", { class: "stack" });
    redraw = () => fill(shown, outcome(result));
    redraw();
    return shown;
  }

  function outdate() {
    if (!file) return;
    fill(nextTurn()[0], h("div", { class: "spread" }, muted("The options have changed."), button(again, run, "primary")));
  }

  function readOtherwise() {
    hold(null);
    outdate();
  }

  function take(dropped) {
    file = dropped;
    hold(null);
    run();
  }

  readWith({});
  return {
    chooser: [options, dropZone(invitation, take)],
    place,
    run,
    outdate,
    /** A result may rest on a dataset, which may have been deleted meanwhile. */
    revisit: () => redraw?.(),
  };
}
