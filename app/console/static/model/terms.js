// A term of a score, as a reader would name it.

export function termName(model, { term, columns, level }) {
  const [column] = columns;
  if (level === null || columns.length > 1) return term;
  if (level && model.types[column] === "date") return `${column}: ${level.replace("=", " is ")}`;
  const [, from, to] = (model.types[column] === "number" && level.match(/^\[(.+), (.+)\)$/)) || [];
  if (from === "-inf") return `${column} is under ${to}`;
  if (from) return `${column} is ${from} ${to === "inf" ? "or more" : `to ${to}`}`;
  return `${column} is ${level || "empty"}`;
}
