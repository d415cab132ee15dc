// The console's own addresses, which follow the "#".

export const address = (...parts) => `#/${parts.map(encodeURIComponent).join("/").replace("%40", "@")}`;

/** Draws the current page anew. */
export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));
