// What the training form starts from. A draft is a model's name and a training request.

import { address } from "../addresses.js";
import { h } from "../dom.js";
import { button } from "../parts/controls.js";
import { muted } from "../parts/layout.js";
import { remedyInWords } from "../remedies.js";
import { reread } from "./reading-options.js";

export const DATASET_GONE = "This version's dataset has been deleted. To train it again, upload the file again.";

const byDataset = new Map();

/** The browser's history keeps it through Back and a reload, and the map for a return by a link. */
export function keepDraft(dataset, draft) {
  byDataset.set(dataset.id, draft);
  history.replaceState({ draft }, "");
}

/** Making a version live in any case is chosen anew on each visit. */
export function startingPoint(dataset, version, changes) {
  const { name, request } = lastDraft(dataset, version, changes);
  return { name, request: { ...request, promote: request.promote === false ? false : undefined } };
}

function lastDraft(dataset, version, changes) {
  if (history.state?.draft) return history.state.draft;
  if (version)
    return {
      name: version.name,
      request: { ...requestOf(version, dataset), ...JSON.parse(changes ?? "{}") },
    };
  const earlier = byDataset.get(dataset.id) ?? byDataset.get(dataset.parent);
  return earlier ? { ...earlier, request: { ...earlier.request, promote: undefined } } : { request: {} };
}

/** The columns go by what the version took, since a request may spell their names loosely. */
function requestOf({ request, target, algorithm, features, types }, { columns }) {
  const { dataset: _, promote: __, note: ___, ...fields } = request ?? { algorithm };
  const unused = columns
    .map(({ name }) => name)
    .filter((name) => !features.includes(name) && name !== target);
  return {
    learning_curve: false,
    ...fields,
    target,
    types: { ...fields.types, ...types },
    ...(fields.features || !request ? { features } : { exclude: unused }),
  };
}

/** For the `warnings` of a version: the way to its training form with the remedy applied, or to its dataset read again.
 * `dataset` is null once it is deleted. */
export const versionRemedy = (model, dataset, signal) => (notice) => {
  if (!notice.remedy || !model.dataset) return null;
  if (!dataset) return muted(DATASET_GONE);
  const { step, set } = notice.remedy;
  if (step === "reread")
    return button(remedyInWords(notice), () => reread({ id: model.dataset }, set, signal));
  const href = address("datasets", model.dataset, `${model.name}@${model.version}`, JSON.stringify(set));
  return h("a", { class: "button", href }, remedyInWords(notice));
};
