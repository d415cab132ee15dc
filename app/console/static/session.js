// Keeps the browser's tabs in step with its sign-in, so that none shows data after a sign-out.

import { get, ROOT, v1 } from "./api.js";

const tabs = new BroadcastChannel(ROOT);

/** Only the service knows: a link from another site gets the sign-in page though the key is still good. */
async function verify() {
  // A 401 reloads the page, which also drops all that it kept. Nothing is left in view meanwhile.
  await get(v1`models?limit=1`).catch(({ status }) => status === 401 && document.body.replaceChildren());
}

if (document.body.dataset.keys) {
  tabs.onmessage = verify;
  // A tab that was asleep has missed the message, and none is sent for a key that is revoked or expires.
  document.addEventListener("visibilitychange", () => document.hidden || verify());
} else {
  tabs.postMessage("signed out");
}
