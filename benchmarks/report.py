"""Results as the rows of a Markdown table."""


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def at_least(ratio: float, target: float) -> tuple[str, str]:
    return f"{figure(ratio)}×", f"≥ {target:g}×: {'met' if ratio >= target else 'MISSED'}"


def at_most(ratio: float, target: float) -> tuple[str, str]:
    return f"{figure(ratio)}×", f"≤ {target:g}×: {'met' if ratio <= target else 'MISSED'}"


def require_same(what: str, gap: float, tolerance: float) -> None:
    """A time means nothing unless both sides reached the same answer."""
    if not gap <= tolerance:
        raise SystemExit(f"{what}: the answers differ by {gap:.2g}, and may by {tolerance:g}")
