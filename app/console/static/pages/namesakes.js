// Telling datasets of one name apart.

import { address } from "../addresses.js";
import { get, v1 } from "../api.js";
import { h } from "../dom.js";
import { button } from "../parts/controls.js";
import { details, link } from "../parts/layout.js";
import { readingInWords } from "../remedies.js";
import { count, midSentence, moment } from "../words.js";

const ORIGINS = { upload: "Uploaded", reread: "Read again", append: "Rows were added", job: "Made by a job" };
const MOST = 20;

export function provenance({ origin, options }) {
  const how = midSentence(readingInWords(options ?? {}));
  return ORIGINS[origin] + (how && `, and told to ${how}`);
}

/** Two may be alike in all else, and be added in the same minute. */
export const shortId = ({ id }) => h("code", { class: "muted" }, `#${id.slice(0, 6)}`);

const contents = ({ rows, columns }) => JSON.stringify([rows, columns]);

/** A `list` of the others, and a notice if this one seems to `repeat` an earlier upload. */
export async function namesakes(dataset, remove) {
  const { items, next } = await get(
    `${v1`datasets`}?${new URLSearchParams({ name: dataset.name, limit: MOST })}`,
  );
  const others = items.filter(({ id }) => id !== dataset.id);
  const isEarlier = (one) => new Date(one.created_at) < new Date(dataset.created_at);
  const twin =
    dataset.origin === "upload" &&
    others.findLast((one) => isEarlier(one) && contents(one) === contents(dataset));
  const to = (one) => link(address("datasets", one.id), `added ${moment(one.created_at)}`);
  const line = (one) =>
    h("li", {}, shortId(one), ` ${count(one.rows, "row")}, `, to(one), `. ${provenance(one)}.`);
  return {
    repeat:
      twin &&
      h(
        "ul",
        { class: "warnings" },
        h(
          "li",
          {},
          h(
            "p",
            {},
            "You seem to have uploaded this before: the dataset ",
            to(twin),
            " has the same name, size and summary of every column.",
          ),
          button("Delete this copy", remove),
        ),
      ),
    list:
      others.length > 0 &&
      details(
        `${count(others.length, "other dataset")}${next ? " or more" : ""} of this name`,
        h("ul", {}, others.map(line)),
      ),
  };
}
