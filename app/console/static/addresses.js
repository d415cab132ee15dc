// The console's own addresses, which follow the "#".

export const address = (...parts) => `#/${parts.map(encodeURIComponent).join("/").replace("%40", "@")}`;

/** Why a page's signal is aborted: the visitor has gone to another. */
export const LEFT = new DOMException("The page was left.", "AbortError");

/** Draws the current page anew. */
export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));
