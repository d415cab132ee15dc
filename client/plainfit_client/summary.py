"""A version, for a terminal or a notebook."""

from html import escape

from plainfit_client.answers import Version

_FIGURES = {
    "accuracy": "accuracy",
    "roc_auc": "ROC AUC",
    "gini": "Gini",
    "ks": "KS",
    "log_loss": "log loss",
    "deviance": "deviance",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
}
_FEATURES_LISTED = 12


def _lines(version: Version) -> list[tuple[str, str]]:
    more = len(version.features) - _FEATURES_LISTED
    features = ", ".join(version.features[:_FEATURES_LISTED]) + (f" and {more} more" if more > 0 else "")
    lines = [("predicts", version.target), ("from", features or "no columns"), ("rows", f"{version.rows:,}")]
    if version.exposure is not None:
        lines.append(("exposure", version.exposure))
    if version.threshold is not None:
        lines.append(("threshold", str(version.threshold)))
    metrics = version.metrics or {}
    for key, name in _FIGURES.items():
        if metrics.get(key) is not None:
            guess = metrics["baseline"].get(key)
            beside = "" if guess is None else f"  (guessing: {_figure(guess)})"
            lines.append((name, _figure(metrics[key]) + beside))
    return lines + [("warning", warning.message) for warning in version.warnings]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _title(version: Version) -> str:
    aliases = f" ({', '.join(version.aliases)})" if version.aliases else ""
    return f"{version.name}@{version.version}{aliases}: {version.algorithm.replace('_', ' ')}"


def as_text(version: Version) -> str:
    lines = [_title(version), *(f"  {name:<9} {value}" for name, value in _lines(version))]
    # A column's name must not steer the terminal.
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def as_html(version: Version) -> str:
    rows = "".join(
        f'<tr><th>{name}</th><td style="text-align: left">{escape(value)}</td></tr>'
        for name, value in _lines(version)
    )
    return f"<p><b>{escape(_title(version))}</b></p><table>{rows}</table>"
