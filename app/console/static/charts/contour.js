// Marching squares: the line segments along which a grid of values crosses a level.

/** `values[j][i]` is the value at (xs[i], ys[j]). Gives pairs of [x, y] points. */
export function contour(xs, ys, values, level) {
  const segments = [];
  for (let j = 0; j + 1 < ys.length; j++) {
    for (let i = 0; i + 1 < xs.length; i++) {
      const corners = [
        [i, j],
        [i + 1, j],
        [i + 1, j + 1],
        [i, j + 1],
      ].map(([a, b]) => [xs[a], ys[b], values[b][a] - level]);
      const crossings = corners.flatMap(([x0, y0, v0], at) => {
        const [x1, y1, v1] = corners[(at + 1) % 4];
        const along = v0 / (v0 - v1);
        return v0 > 0 === v1 > 0 ? [] : [[x0 + along * (x1 - x0), y0 + along * (y1 - y0)]];
      });
      while (crossings.length) segments.push(crossings.splice(0, 2));
    }
  }
  return segments;
}
