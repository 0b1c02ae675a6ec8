"""How often a verdict is right, by the confidence that it was given."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import NamedTuple

EDGES = (0.0, 0.5, 0.7, 0.9, 0.97, 1.0)
ENOUGH = 20  # verdicts in a band


class Band(NamedTuple):
    low: float
    high: float
    confidence: float  # the mean
    right: int
    count: int


def bands(verdicts: Sequence[tuple[float, bool]]) -> list[Band]:
    found = []
    for low, high in pairwise(EDGES):
        if own := [each for each in verdicts if low <= each[0] < high]:
            confidences, rights = zip(*own, strict=True)
            found.append(Band(low, high, mean(confidences), sum(rights), len(own)))
    return found


def plot(found: Sequence[Band], path: Path) -> None:
    from matplotlib.figure import Figure
    from scipy.stats import binomtest

    figure = Figure(figsize=(5.2, 4.6), layout="constrained")
    axes = figure.subplots()
    axes.fill_between([0, 100], [-10, 90], [10, 110], color="#e4ebf5", label="within 10 points")
    for band in found:
        x, y = 100 * band.confidence, 100 * band.right / band.count
        low, high = (100 * each for each in binomtest(band.right, band.count).proportion_ci())
        colour = "#1f5fbf" if band.count >= ENOUGH else "#999999"
        axes.errorbar(x, y, [[y - low], [high - y]], fmt="o", color=colour, capsize=3)
        axes.annotate(str(band.count), (x, low), (0, -12), textcoords="offset points", ha="center")
    axes.set(
        xlim=(0, 103),
        ylim=(-8, 103),
        xlabel="Confidence (%)",
        ylabel="Verdicts that were right (%)",
    )
    axes.set_title(
        f"Simulated incidents, with the number of verdicts\nand 95% intervals. "
        f"Grey: fewer than {ENOUGH}.",
        fontsize=10,
    )
    axes.legend(loc="upper left", frameon=False)
    figure.savefig(path, dpi=110)
