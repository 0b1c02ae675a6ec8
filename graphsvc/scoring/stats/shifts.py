"""Finds the rows of a matrix that have risen and stayed up. NaN is unknown throughout."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.intp]
Held: TypeAlias = Mapping[int, float]
Number = TypeVar("Number", bound=np.generic)

PERSISTENCE = 3  # samples
MAD_TO_SIGMA = 1.4826
# Peers' statistics are taken from a sample of this size, whatever the size of the job.
PEER_SAMPLE = 1024


@dataclass(frozen=True, slots=True)
class Shift:
    row: int
    slot: int  # 0 if the row was already high when the data began
    before: float  # its own earlier level, or its peers'
    after: float

    @property
    def size(self) -> float:
        return self.after - self.before


def quantiles(values: Floats, share: float, axis: int) -> Floats:
    """Of a matrix. Like `np.nanquantile`, which loops in Python, but in one sort."""
    if share == 1 and values.size:
        highest: Floats = np.fmax.reduce(values, axis=axis)
        return highest
    ordered = np.array(values if axis else values.T, order="C")
    count, width = ordered.shape
    if width == 0:
        return np.full(count, np.nan)
    ordered.sort()
    place = (width - 1) * share
    # Halved first: the sum of two corrupt values can overflow.
    result: Floats = ordered[:, floor(place)] / 2 + ordered[:, ceil(place)] / 2
    # NaN sorts last, so only rows that end in it need counting.
    gapped = np.isnan(ordered[:, -1]).nonzero()[0]
    if gapped.size:
        places = np.maximum(np.isnan(ordered).argmax(axis=1)[gapped] - 1, 0) * share
        low, high = places.astype(np.intp), np.ceil(places).astype(np.intp)
        result[gapped] = ordered[gapped, low] / 2 + ordered[gapped, high] / 2
    return result


def median(values: Floats, axis: int) -> Floats:
    return quantiles(values, 0.5, axis)


def medians_by(keys: Rows, columns: Sequence[Floats]) -> tuple[Rows, list[Floats]]:
    """The different keys in order, and for each column the median of each key's known values."""
    if not (keys[1:] >= keys[:-1]).all():
        order = np.argsort(keys, kind="stable")
        keys, columns = keys[order], [each[order] for each in columns]
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    sizes = np.diff(firsts, append=len(keys))
    medians: list[Floats] = [np.empty(len(firsts)) for _ in columns]
    # Nearly all keys have as many values as each other, and so make one matrix.
    for size in set(sizes.tolist()):
        alike = sizes == size
        places = slice(None) if alike.all() else np.repeat(alike, sizes)
        for values, found in zip(columns, medians, strict=True):
            found[alike] = median(values[places].reshape(-1, size), axis=1)
    return keys[firsts], medians


def distinct(numbers: Rows) -> tuple[Rows, Rows]:
    """The different numbers in order, and each one's place among them. Dense ones need no sort."""
    if not len(numbers) or np.ptp(numbers) > len(numbers):
        return np.unique(numbers, return_inverse=True)
    offsets = numbers - (least := numbers.min())
    occurs = np.bincount(offsets) > 0
    return occurs.nonzero()[0] + least, offsets if occurs.all() else (occurs.cumsum() - 1)[offsets]


def quantile(values: Floats, share: float = 0.5) -> float:
    """A quantile of all known values; NaN if there are none."""
    known = values[~np.isnan(values)]
    if not known.size:
        return np.nan
    known.sort()
    place = (known.size - 1) * share
    return float((known[floor(place)] + known[ceil(place)]) / 2)


def mean(values: Floats, axis: int) -> Floats:
    known = np.isfinite(values)
    is_whole = known.all()
    counts = np.int64(values.shape[axis]) if is_whole else known.sum(axis=axis)
    sums = (values if is_whole else np.where(known, values, 0)).sum(axis=axis)
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def sample(values: NDArray[Number]) -> NDArray[Number]:
    """Rows drawn at random but repeatably: a stride would pick one GPU index on every host."""
    if len(values) <= PEER_SAMPLE:
        return values
    return values[np.random.default_rng(0).integers(len(values), size=PEER_SAMPLE)]


def by_group(values: Floats, groups: Sequence[Rows], level: Callable[[Floats], Floats]) -> Floats:
    """For each row, the `level` of a sample of its group. The result is only for reading."""
    levels = [level(values[sample(rows)]) for rows in groups]
    if len(groups) == 1:
        return np.broadcast_to(levels[0], values.shape)
    result = np.empty_like(values)
    for rows, own in zip(groups, levels, strict=True):
        result[rows] = own
    return result


def log(values: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        logs: Floats = np.log(values)
    logs[values == 0] = np.nan
    return logs


def latest(values: Floats, count: int = PERSISTENCE) -> Floats:
    """The median of each row's last samples, allowing one to be missing; NaN if stale."""
    result = _median_of_few(values[:, -count:])
    short = np.flatnonzero(np.isnan(result))
    if short.size:
        longer = values[short, -count - 2 :]
        enough = np.isfinite(longer).sum(axis=1) >= min(2, values.shape[1])
        result[short] = np.where(enough, median(longer, axis=1), np.nan)
    return result


def _median_of_few(values: Floats) -> Floats:
    """NaN for a row with a gap. Comparing whole columns is far quicker than sorting each row."""
    if not 0 < values.shape[1] <= 3:
        return np.where(np.isnan(values).any(axis=1), np.nan, median(values, axis=1))
    first, last = values[:, 0], values[:, -1]
    if values.shape[1] < 3:
        return (first + last) / 2
    return np.clip(values[:, 1], np.minimum(first, last), np.maximum(first, last))


def noise_of_mean(values: Floats) -> float:
    """Sigma such that a mean of n samples varies by sigma / sqrt(n).

    It comes from differences, which a lasting shift hardly touches, and grows with autocorrelation.
    """
    values = sample(values)
    lag = min(5, max(1, values.shape[1] // 4))
    if values.shape[1] <= lag:
        return 0.0
    near, far = (quantile(np.abs(values[:, gap:] - values[:, :-gap])) for gap in (1, lag))
    if not far > 0:
        return 0.0
    correlation = float(np.clip(1 - (near / far) ** 2, 0, 0.7))
    return float(far * MAD_TO_SIGMA * np.sqrt((1 + correlation) / (1 - correlation) / 2))


def best_splits(values: Floats, least_after: int = PERSISTENCE) -> tuple[Rows, Floats, Floats]:
    """For each row, the slot where a rise fits best, that rise, and the weight of its samples."""
    known = np.isfinite(values)
    # Rows mostly have their gaps in common, and then one row of counts and weights serves all.
    counts = np.cumsum(known[:1] if (known == known[:1]).all() else known, axis=1)
    sums = np.where(known, values, 0).astype(np.float64, copy=False)
    np.cumsum(sums, axis=1, out=sums)
    left, right = counts[:, :-1], counts[:, -1:] - counts[:, :-1]
    usable = (left >= PERSISTENCE) & (right >= least_after)
    weight = np.sqrt(np.maximum(left * right, 1) / np.maximum(left + right, 1))
    # How far the left side's sum falls short of its share is the rise times the weight squared.
    fit = sums[:, -1:] * (left / np.maximum(left + right, 1))
    fit -= sums[:, :-1]
    fit /= weight
    np.copyto(fit, -np.inf, where=~usable)
    rows, best = np.arange(len(values)), np.argmax(fit, axis=1)
    fits, weights = fit[rows, best], np.broadcast_to(weight, fit.shape)[rows, best]
    is_split = np.isfinite(fits)
    return best + 1, np.where(is_split, fits / weights, 0), np.where(is_split, weights, 0)


def split_medians(values: Floats, slots: Rows) -> tuple[Floats, Floats]:
    later = np.arange(values.shape[1]) >= slots[:, None]
    return median(np.where(later, np.nan, values), 1), median(np.where(later, values, np.nan), 1)


def rises(values: Floats, effect: float, held: Held | None = None) -> list[Shift]:
    """Rows that rose above their own past by `effect`, beyond noise, and are still up."""
    now = latest(values)
    found: dict[int, Shift] = {}
    # Only what has moved gets a close look.
    early = quantiles(values[:, :: max(1, values.shape[1] // 12)], 0.15, axis=1)
    moved = np.flatnonzero(now - early > effect / 3)
    if moved.size and values.shape[1] >= 2 * PERSISTENCE:
        slots, _, weight = best_splits(values[moved])
        before, after = split_medians(values[moved], slots)
        size = after - before
        real = (weight > 0) & (size >= effect) & (now[moved] - before > size / 3)
        if real.any():
            # A fault often makes all its victims noisier, so the newest samples' noise counts too.
            newest = noise_of_mean(values[:, -8:]) if len(values) > 4 else 0
            real &= size * weight >= surprise(len(values)) * max(noise_of_mean(values), newest)
        for i in np.flatnonzero(real):
            row = int(moved[i])
            found[row] = Shift(row, int(slots[i]), float(before[i]), float(after[i]))
    for row, reference in (held or {}).items():
        if row not in found and now[row] - reference > effect / 2:
            found[row] = Shift(row, 0, reference, float(now[row]))
    return list(found.values())


def outliers(values: Floats, effect: float) -> list[Shift]:
    """Rows that stand above the other rows all through the data, and still do."""
    levels = mean(values, axis=1)
    if np.isfinite(levels).sum() < 2:
        return []
    usual, spread = healthy_level(levels)
    high = np.flatnonzero(levels - usual >= max(effect, surprise(len(values)) * spread))
    if not high.size:
        return []
    still = latest(values[high]) - usual > (levels[high] - usual) / 3
    # Rows are sampled at different moments, so one may miss every dip that its peers catch.
    mostly = median(values[high], axis=1) - healthy_level(median(sample(values), axis=1))[0]
    still &= mostly >= 0.75 * effect
    return [Shift(int(row), 0, usual, float(levels[row])) for row in high[still]]


def departures(
    values: Floats, effect: float, held: Held | None = None, over_peers: float | None = None
) -> list[Shift]:
    """Rows that are high against their own past, or against their peers by `over_peers`."""
    found = {shift.row: shift for shift in outliers(values, over_peers or effect)}
    found.update((shift.row, shift) for shift in rises(values, effect, held))
    return list(found.values())


def healthy_level(levels: Floats) -> tuple[float, float]:
    """The centre and sigma of the healthy rows, from the low side: half of them may be faulty."""
    low, third, half = (quantile(levels, share) for share in (0.05, 0.3, 0.5))
    spread = (third - low) / 1.12
    return min(half, third + spread), spread


def surprise(rows: int) -> float:
    """The z-score that the worst of this many healthy rows is unlikely to reach."""
    return float(np.sqrt(2 * np.log(max(rows, 8))) + 1.8)


def strength(size: float, telling: float) -> float:
    """An anomaly score: 0.5 for a size that only just counts, approaching 1."""
    return round(1 - 0.5 * min(1.0, telling / max(size, 1e-12)), 2)
