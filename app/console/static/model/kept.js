// What a tab keeps while the visitor looks elsewhere. It is in memory only, so signing out leaves nothing.

const things = new Map();

export function kept(key, make) {
  if (!things.has(key)) things.set(key, make());
  return things.get(key);
}
