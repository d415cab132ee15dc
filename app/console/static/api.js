// Calls to the service. A browser that has signed in sends its key as a cookie.

export const ROOT = new URL("../../", import.meta.url).href;
const UNREACHABLE = "The service did not answer. Check that it is running, then try again.";

export class Refusal extends Error {
  constructor(status, body) {
    super(body?.detail ?? (status ? `The service answered with status ${status}.` : UNREACHABLE));
    this.status = status;
    this.code = body?.code;
    this.remedy = body?.remedy;
    this.faults = body?.errors;
    this.column = body?.errors?.[0]?.column;
  }
}

/** A template tag that escapes each value: v1`models/${ref}`. */
export const v1 = (texts, ...values) =>
  `${ROOT}v1/${String.raw(texts, ...values.map((value) => encodeURIComponent(value).replace("%40", "@")))}`;

function refusal(status, body) {
  // The key is gone or revoked, and this address now gives the sign-in page.
  if (status === 401 && document.body.dataset.keys) location.reload();
  return new Refusal(status, body);
}

export async function send(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Refusal(0);
  });
  if (!response.ok) throw refusal(response.status, await response.json().catch(() => null));
  return response;
}

export async function call(method, url, body, signal) {
  // What a visitor tries here is not the model's traffic.
  const headers = body && { "Content-Type": "application/json", "Plainfit-Monitor": "off" };
  const response = await send(url, { method, headers, body: body && JSON.stringify(body), signal });
  return response.status === 204 ? null : response.json();
}

export const get = (url) => call("GET", url);

export async function everyItem(url) {
  const items = [];
  for (let query = ""; ;) {
    const page = await get(url + query);
    items.push(...page.items);
    if (!page.next) return items;
    query = `?${new URLSearchParams({ cursor: page.next })}`;
  }
}

/** fetch cannot report an upload's progress. */
export function upload(url, file, options, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const form = new FormData();
    form.append("file", file);
    request.open("POST", `${url}?${new URLSearchParams(options)}`);
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.upload.onload = () => onProgress(1);
    request.onload = () =>
      request.status === 201 ? resolve(request.response) : reject(refusal(request.status, request.response));
    request.onerror = () => reject(new Refusal(0));
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    request.send(form);
  });
}

export function signIn(key) {
  // A header is a string of bytes.
  const bytes = String.fromCharCode(...new TextEncoder().encode(key.trim()));
  return send(`${ROOT}console/session`, { method: "POST", headers: { Authorization: `Bearer ${bytes}` } });
}

export const signOut = () => call("DELETE", `${ROOT}console/session`);
