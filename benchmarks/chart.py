"""The chart of docs/performance.md."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np


def draw_speeds(speeds: Mapping[str, Sequence[float]], path: Path) -> None:
    """Draw, for each contest, how many times as fast as the peer the default and quick runs are."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(speeds))
    kinds = {"run-all + blend": "#1f5f9f", "blend --quick": "#e0a030"}
    for place, (label, colour) in enumerate(kinds.items()):
        values = [own[place] for own in speeds.values()]
        bars = axes.barh(rows + 0.38 * place - 0.19, values, 0.36, color=colour, label=label)
        axes.bar_label(bars, fmt="%.2fx", padding=3, bbox={"color": "white", "pad": 0})
    axes.axvline(1, color="black", linewidth=1, linestyle="--", label="RecTools", zorder=1.5)
    axes.set_yticks(rows, list(speeds))
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel("Times as fast as RecTools' two-stage ranker")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
