// A model's name, and what training under it would replace.

import { address } from "../addresses.js";
import { get, v1 } from "../api.js";
import { fill, h } from "../dom.js";
import { field, select } from "../parts/controls.js";
import { link, muted } from "../parts/layout.js";
import { mainMetrics, metricName, metricValue } from "../words.js";

const LONGEST_NAME = 64;
const PROMOTIONS = { if_better: "if_better", always: true, never: false };
const CHOICES = [
  ["if_better", "Only if it does better"],
  ["always", "In any case"],
  ["never", "Not yet"],
];

/** A name holds only Latin letters. Where others are lost, a hash of them keeps two files' models apart. */
function suggestedName(...parts) {
  const whole = parts.join("-").normalize("NFKD").replace(/\p{M}/gu, "");
  const kept = whole.replace(/[^\w]+/g, "-").replace(/^-|-$/g, "");
  if (kept && kept.length <= LONGEST_NAME && !/[^\0-\x7f]/.test(whole)) return kept;
  const hash = [...parts.join("/")].reduce(
    (sum, one) => Math.imul(sum ^ one.codePointAt(0), 16777619),
    2166136261,
  );
  return `${kept.slice(0, LONGEST_NAME - 8) || "model"}-${(hash >>> 0).toString(36)}`;
}

function consequence(live, promote, target) {
  if (target && live.target !== target) {
    const outcome = promote === true ? "It replaces the live one all the same" : "It waits until you deploy it";
    return `The new version predicts another column, ${target}. ${outcome}, and every caller then gets ${target} in place of ${live.target}.`;
  }
  if (promote === false) return "The new version waits beside it until you deploy it.";
  if (promote === true) return "The new version replaces it, even if it does worse.";
  const leak = live.warnings.find(({ code }) => code === "leakage");
  const doubt = leak
    ? ` If its score comes of a leak in ${leak.column}, no honest version will: make this one live in any case.`
    : "";
  return `The new version replaces it only if it does better.${doubt}`;
}

function inShort(live, promote, target) {
  const isOther = target && live.target !== target;
  if (promote === true) return `Replaces version ${live.version}${isOther ? `, which predicts ${live.target}` : ""}`;
  return promote && !isOther && `Replaces version ${live.version} if better`;
}

function describe(live) {
  const [metric] = mainMetrics(live.task);
  const score = live.metrics
    ? ` (${metricName(metric).toLowerCase()} ${metricValue(metric, live.metrics[metric])})`
    : "";
  const to = link(address("models", live.name), `Version ${live.version} of ${live.name}`);
  return [to, ` is live, and predicts ${live.target}${score}. `];
}

/** Call `refresh` after any change. `typedName` is undefined while the name is only a suggestion. */
export function naming(dataset, target, draft) {
  const name = h("input", {
    required: true,
    value: draft.name,
    pattern: `[A-Za-z0-9_\\-]{1,${LONGEST_NAME}}`,
    title: `Up to ${LONGEST_NAME} letters from A to Z, digits, - and _`,
  });
  const promote = select(
    CHOICES,
    Object.keys(PROMOTIONS).find((key) => PROMOTIONS[key] === draft.request.promote),
  );
  const [notice, inBrief] = [h("div", { role: "status" }), muted()];
  let [isTyped, asked, found] = [Boolean(draft.name), null, null];
  name.addEventListener("input", () => (isTyped = name.value !== ""));

  async function refresh({ anew } = {}) {
    if (!isTyped && target.value && document.activeElement !== name)
      name.value = suggestedName(dataset.name, target.value);
    if (anew || asked !== name.value) {
      // "In any case" was said of one model's live version.
      if (asked !== null && promote.value === "always") promote.value = "if_better";
      asked = name.value;
      found = name.validity.valid ? liveVersion(asked).catch(() => null) : null;
    }
    const [waited, live] = [found, await found];
    if (waited !== found) return;
    promote.options[0].text = live ? CHOICES[0][1] : "At once";
    promote.options[1].hidden = !live;
    fill(inBrief, live && inShort(live, PROMOTIONS[promote.value], target.value));
    const what = live && consequence(live, PROMOTIONS[promote.value], target.value);
    fill(notice, live && h("div", { class: "warnings" }, h("p", {}, describe(live), what)));
  }
  return {
    name,
    promoteField: field("Make it live", promote),
    notice,
    inBrief,
    isNew: async () => !(await liveVersion(name.value)),
    refresh,
    promote: () => PROMOTIONS[promote.value],
    typedName: () => (isTyped ? name.value : undefined),
  };
}

// Looked for in the list, since most names are new, and a browser logs each 404 as an error.
async function liveVersion(name) {
  const { items } = await get(`${v1`models`}?${new URLSearchParams({ name })}`);
  return items[0]?.aliases.includes("live") ? get(v1`models/${name}`) : null;
}
