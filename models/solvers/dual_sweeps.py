"""Dual coordinate descent's inner loop, compiled."""

from models.arrays import Floats, Ints
from models.compiled import compiled
from models.solvers.compressed import Compressed
from models.solvers.row_loops import add_row, dot_row


@compiled(fastmath={"reassoc", "contract"}, error_model="numpy")
def sweep_duals(
    x: Compressed,
    squares: Floats,
    signs: Floats,
    cost: Floats,
    active: Ints,
    dual: Floats,
    weights: Floats,
    bias: Floats,
    stiffness: float,
    tied: bool,
    enough: float,
    most_visits: int,
) -> int:
    """Solve for one row's dual at a time, in shuffled sweeps, until none is off by more than `enough`.

    `bias` holds the multiplier of Σa = 0 and Σa itself; the intercept in use is the first plus `stiffness`
    times the second. Rows pressed against a bound drop out. Arrays change in place. Returns the visits made.
    """
    count, visits, pressed, draw = len(active), 0, 1e300, 1
    while visits < most_visits and count > 0:
        for place in range(count - 1, 0, -1):
            draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
            other = (draw * (place + 1)) >> 31
            active[place], active[other] = active[other], active[place]
        visits += count
        kept, worst = 0, 0.0
        for place in range(count):
            row = active[place]
            sign = signs[row]
            size = sign * dual[row]
            shortfall = 1 - sign * (dot_row(x, row, weights) + bias[0] + stiffness * bias[1])
            at_bound = (size <= 0 and shortfall < 0) or (size >= cost[row] and shortfall > 0)
            if not at_bound:
                worst = max(worst, abs(shortfall))
                moved = sign * min(max(size + shortfall / (squares[row] + stiffness), 0.0), cost[row])
                add_row(x, row, moved - dual[row], weights)
                bias[1] += moved - dual[row]
                dual[row] = moved
            if not at_bound or abs(shortfall) < pressed:
                active[kept] = row
                kept += 1
        if not tied:
            bias[0] += stiffness * bias[1]
            worst = max(worst, abs(stiffness * bias[1]))
        if worst <= enough:
            break
        count, pressed = kept, worst
    return visits
