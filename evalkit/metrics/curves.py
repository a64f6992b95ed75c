"""Exact ROC and precision-recall curves, and the geometry of averaging, comparing and thinning them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalkit.data import Array
from evalkit.metrics.batches import moderate
from evalkit.metrics.confusion import Confusion
from evalkit.metrics.order import distinct, sides
from evalkit.metrics.ranking import precision_so_far

_ROUNDING = 1e-10


@dataclass(frozen=True)
class Sweep:
    """The weights predicted positive as the threshold falls, from infinity through every distinct score."""

    thresholds: Array
    tp: Array
    fp: Array

    @classmethod
    def of(cls, scores: Array, positive: Array, weight: Array | None) -> Sweep:
        if weight is not None:  # a row of no weight is not there, and makes no threshold
            scores, positive, weight = (values[weight > 0] for values in (scores, positive, moderate(weight)))
        keys, _ = distinct(np.sort(-scores))
        weights = []
        for side in sides(scores, positive, weight is not None):
            counts = np.append(0, side.count_at_least(keys))
            weights.append(
                counts.astype(np.float64) if weight is None else side.running_weight(weight[None])[0, counts]
            )
        return cls(np.append(np.inf, -keys), *weights)

    def take(self, places: Array) -> Sweep:
        return Sweep(self.thresholds[places], self.tp[places], self.fp[places])

    def corners(self) -> Sweep:
        """Without the points inside a run of negative rows, which change neither curve's shape nor its area."""
        rises = self.tp[1:] > self.tp[:-1]
        return self.take(np.flatnonzero(np.append(True, rises) | np.append(rises, True)))

    def confusion(self, places: Array | slice = slice(None)) -> Confusion:
        """The confusion matrix at each threshold, as a batch."""
        tp, fp = self.tp[places], self.fp[places]
        return Confusion(tp, fp, self.tp[-1] - tp, self.fp[-1] - fp)

    def roc(self) -> Curve | None:
        defined = self.tp[-1] > 0 and self.fp[-1] > 0
        return Curve(self.fp / self.fp[-1], self.tp / self.tp[-1], self.thresholds, steps=False) if defined else None

    def pr(self) -> Curve | None:
        if self.tp[-1] == 0:
            return None
        return Curve(self.tp / self.tp[-1], precision_so_far(self.tp, self.fp), self.thresholds, steps=True)


@dataclass(frozen=True)
class Curve:
    """Points whose x rises from 0 to 1. They are joined by straight lines, or each y holds back to the previous x."""

    x: Array
    y: Array
    thresholds: Array | None
    steps: bool

    def outline(self) -> tuple[Array, Array]:
        """The points that straight lines join."""
        return (self.x.repeat(2)[:-1], self.y.repeat(2)[1:]) if self.steps else (self.x, self.y)

    def thinned(self, most: int) -> Curve:
        """Points evenly spaced along the curve, so that a steep stretch keeps its detail."""
        if len(self.x) <= most:
            return self
        walked = self.x + np.append(0, np.abs(np.diff(self.y)).cumsum())
        kept = np.union1d(np.searchsorted(walked, np.linspace(0, walked[-1], most - 1)), [len(walked) - 1])
        kept = kept[kept < len(walked)]
        return Curve(self.x[kept], self.y[kept], None if self.thresholds is None else self.thresholds[kept], self.steps)

    def heights(self, at: Array) -> Array:
        """The height just before and just after each x; they differ where the curve is vertical."""
        x, y = self.outline()
        return np.stack([np.interp(-at, -x[::-1], y[::-1]), np.interp(at, x, y)])


def mean_curve(curves: Sequence[Curve], weights: Sequence[float]) -> Curve:
    """The mean height at every x, whose area is the mean area. Adding up the changes keeps it linear in the points."""
    outlines = [curve.outline() for curve in curves]
    shares = np.divide(weights, np.sum(weights))
    starts, ends = np.concatenate([x[:-1] for x, _ in outlines]), np.concatenate([x[1:] for x, _ in outlines])
    rises = np.concatenate([share * np.diff(y) for (_, y), share in zip(outlines, shares, strict=True)])
    at = np.union1d(starts, ends)
    first, last, vertical = np.searchsorted(at, starts), np.searchsorted(at, ends), starts == ends
    slopes = np.divide(rises, ends - starts, out=np.zeros_like(rises), where=~vertical)
    slope = np.cumsum(np.bincount(first, slopes, len(at)) - np.bincount(last, slopes, len(at)))
    jumps = np.bincount(first, rises * vertical, len(at))
    origin = sum(share * y[0] for (_, y), share in zip(outlines, shares, strict=True))
    after = origin + np.cumsum(jumps + np.append(0, slope[:-1] * np.diff(at)))
    before, after = (after - jumps).clip(0, 1), after.clip(0, 1)
    if curves[0].steps:
        return Curve(at, before, None, steps=True)
    kept = np.column_stack([jumps > 0, np.ones(len(at), bool)]).ravel()
    return Curve(at.repeat(2)[kept], np.column_stack([before, after]).ravel()[kept], None, steps=False)


def enclosing(first: Curve, second: Curve) -> int:
    """1 if the first is nowhere below the second and somewhere above it, -1 for the reverse, and else 0."""
    at = np.union1d(first.x, second.x)
    gaps = first.heights(at) - second.heights(at)
    return int(gaps.max() > _ROUNDING) - int(gaps.min() < -_ROUNDING)
