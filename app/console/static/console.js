// Shows the page that the address names after its "#".

import { LEFT } from "./addresses.js";
import { signOut } from "./api.js";
import { fill } from "./dom.js";
import { datasetPage } from "./pages/dataset.js";
import { homePage } from "./pages/home.js";
import { jobPage, jobsPage } from "./pages/jobs.js";
import { keysPage } from "./pages/keys.js";
import { modelPage } from "./pages/model.js";
import { guarded } from "./parts/controls.js";
import { heading, link } from "./parts/layout.js";
import { empty, eventually } from "./parts/states.js";
import { loadPhrases } from "./plain.js";
import { loadCatalog } from "./words.js";

const main = document.querySelector("main");
let visit;

// `signal` is aborted when the visitor leaves the page.
function pageAt(path, signal) {
  const [section, id, ...rest] = path.split("/").map(decodeURIComponent);
  document.title = [id, section, "Plainfit"].filter(Boolean).join(" · ");
  if (!section) return homePage(signal);
  if (section === "datasets" && id) return datasetPage(id, signal, ...rest);
  if (section === "models" && id) return modelPage(id, rest[0], signal);
  if (section === "jobs") return id ? jobPage(id, signal) : jobsPage();
  if (section === "keys") return keysPage();
  return nothingHere();
}

const nothingHere = () => [
  heading("Nothing is here"),
  empty("It may have been deleted, or the address may be mistyped. ", link("#/", "Go to the start.")),
];

async function pageOrNothing(path, signal) {
  try {
    await Promise.all([loadCatalog(), loadPhrases()]);
    return await pageAt(path, signal);
  } catch (error) {
    if (error.status === 404 || error instanceof URIError) return nothingHere();
    throw error;
  }
}

function show() {
  visit?.abort(LEFT);
  visit = new AbortController();
  const path = location.hash.replace(/^#\/?/, "");
  fill(
    main,
    eventually(() => pageOrNothing(path, visit.signal)),
  );
  for (const item of document.querySelectorAll(".top nav a")) {
    item.ariaCurrent = item.getAttribute("href") === `#/${path.split("/")[0]}` ? "page" : null;
  }
}

addEventListener("hashchange", () => {
  show();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
// A file dropped beside a drop zone would replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
const leave = document.querySelector("#sign-out");
leave.hidden = document.body.dataset.keys === "off";
leave.addEventListener(
  "click",
  guarded(() => signOut().then(() => location.reload())),
);
show();
