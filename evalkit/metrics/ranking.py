"""Metrics of ranked scores: formulas over the weight that lies above each distinct score of a positive row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from evalkit.data import Array
from evalkit.metrics.batches import Batch, Parts
from evalkit.metrics.confusion import mean_of_classes
from evalkit.metrics.order import Side, distinct, sides
from evalkit.metrics.rows import Rows
from evalkit.metrics.scores import class_scores, is_class, pooled_scores, positive_scores
from evalkit.metrics.threads import threaded

_COLUMNS_AT_ONCE = 8  # one cache line of a row-major score matrix


@dataclass(frozen=True)
class Ranking:
    """Binary problems laid end to end, each as its steps: the distinct scores of its positive rows, highest first.

    At a step, `tp` and `fp` are the weights that score at least as much, and `fp_before` the negative weight that
    scores more. They are shaped (draws, steps); `positives` and `negatives` are shaped (draws, problems).
    Problems run over the parts within each of the `columns`, which are classes.
    """

    tp: Array
    fp: Array
    fp_before: Array
    positives: Array
    negatives: Array
    lengths: Array
    columns: int = 1

    @cached_property
    def starts(self) -> Array:
        return np.asarray(np.cumsum(self.lengths) - self.lengths)

    @cached_property
    def gain(self) -> Array:
        """The positive weight at each step."""
        gain = np.empty_like(self.tp)
        np.subtract(self.tp[:, 1:], self.tp[:, :-1], out=gain[:, 1:])
        firsts = self.starts[self.lengths > 0]
        gain[:, firsts] = self.tp[:, firsts]
        return gain

    def reduce(self, terms: Array, how: np.ufunc = np.add) -> Array:
        """Each problem's sum of a term per step; 0 where it has no step."""
        totals, filled = np.zeros(self.positives.shape), self.lengths > 0
        totals[:, filled] = how.reduceat(terms, self.starts[filled], axis=1)
        return totals

    def by_class(self, values: Array) -> Array:
        """A value per draw and problem, as (batch, classes)."""
        return values.reshape(len(values), self.columns, -1).transpose(0, 2, 1).reshape(-1, self.columns)


PerClass: TypeAlias = Callable[[Ranking], Array]


class Steps:
    """Where a problem's steps fall among its sorted rows."""

    def __init__(self, scores: Array, positive: Array, with_rows: bool) -> None:
        self.positives, self.negatives = sides(scores, positive, with_rows)
        keys, self.tp = distinct(self.positives.keys)
        self.fp_before, self.fp = self.negatives.count_above(keys)

    def fill(self, weights: Array | None) -> Ranking:
        (tp,), positives = _weigh(self.positives, weights, [self.tp])
        places = [self.fp] if self.fp is self.fp_before else [self.fp, self.fp_before]
        fp, negatives = _weigh(self.negatives, weights, places)
        return Ranking(tp, fp[0], fp[-1], positives, negatives, np.array([len(self.tp)]))


def _weigh(side: Side, weights: Array | None, places: list[Array]) -> tuple[list[Array], Array]:
    if weights is None:
        return [counts[None] for counts in places], np.array([[len(side.keys)]])
    running = side.running_weight(weights)
    return [running.take(counts, axis=1, mode="wrap") for counts in places], running[:, -1:]


def _joined(rankings: Sequence[Ranking], columns: int) -> Ranking:
    if len(rankings) == 1:
        return rankings[0]
    names = ("tp", "fp", "fp_before", "positives", "negatives", "lengths")
    tp, fp, before, positives, negatives, lengths = (
        np.concatenate([getattr(ranking, name) for ranking in rankings], axis=-1) for name in names
    )
    return Ranking(tp, fp, before, positives, negatives, lengths, columns)


def _rank(rows: Rows, batch: Batch, key: object, problem: Callable[[], tuple[Array, Array]]) -> list[Ranking]:
    """One problem under a batch: a ranking for each part, or one that holds all the draws."""
    weights = batch.weights
    if not isinstance(batch, Parts):
        weighted = weights is not None
        return [rows.once((key, weighted), lambda: Steps(*problem(), weighted)).fill(weights)]
    scores, positive = problem()
    return [
        Steps(scores[part], positive[part], weights is not None).fill(None if weights is None else weights[:, part])
        for part in batch.members
    ]


def positive_ranking(rows: Rows) -> Ranking:
    return _joined(_rank(rows, rows.batch, positive_ranking, lambda: positive_scores(rows.predictions)), 1)


def _each_class(rows: Rows, batch: Batch) -> Ranking:
    predictions = rows.predictions
    scores = rows.once(class_scores, lambda: class_scores(predictions))

    def rank_columns(first: int) -> list[Ranking]:
        chosen = scores[:, first : first + _COLUMNS_AT_ONCE]
        columns = rows.once((class_scores, first), lambda: np.ascontiguousarray(chosen).T)
        return [
            ranking
            for index, column in enumerate(columns, first)
            for ranking in _rank(rows, batch, index, lambda: (column, is_class(predictions, index)))  # noqa: B023
        ]

    # Threads only slow down many small parts, which spend their time in Python.
    size = scores.size // batch.size if isinstance(batch, Parts) else scores.size
    ranked = threaded(rank_columns, range(0, scores.shape[1], _COLUMNS_AT_ONCE), size)
    return _joined([ranking for some in ranked for ranking in some], scores.shape[1])


def class_rankings(rows: Rows) -> Ranking:
    return _each_class(rows, rows.batch)


def balanced_rankings(rows: Rows) -> Ranking:
    """With all classes of equal weight, a class's AUC against the rest is its mean AUC against each of the others."""
    truth = rows.predictions.truth
    totals = rows.batch.count(truth, len(rows.predictions.classes))
    return _each_class(rows, rows.batch.times(rows.batch.at(np.where(totals > 0, 1 / totals, 0), truth)))


def pooled_ranking(rows: Rows) -> Ranking:
    batch, width = rows.batch, len(rows.predictions.classes)
    weights = None if batch.weights is None else batch.weights.repeat(width, axis=1)
    wide = Parts(batch.codes.repeat(width), batch.size, weights) if isinstance(batch, Parts) else type(batch)(weights)
    return _joined(_rank(rows, wide, pooled_ranking, lambda: pooled_scores(rows.predictions)), 1)


def precision_so_far(tp: Array, fp: Array) -> Array:
    """1 where nothing is predicted yet, which is where a P-R curve starts."""
    predicted = np.add(tp, fp, dtype=np.float64)
    empty = predicted == 0
    with np.errstate(invalid="ignore"):
        shares: Array = np.divide(tp, predicted, out=predicted)
    shares[empty] = 1
    return shares


def roc_auc(r: Ranking) -> Array:
    # A positive row loses to the negatives above it, and to half of those it ties with.
    losses = np.add(r.fp, r.fp_before, dtype=np.float64)
    losses *= r.gain
    pairs = 2.0 * r.positives * r.negatives
    return r.by_class((pairs - r.reduce(losses)) / pairs)


def average_precision(r: Ranking) -> Array:
    terms = precision_so_far(r.tp, r.fp)
    terms *= r.gain
    return r.by_class(r.reduce(terms) / r.positives)


def pr_auc_trapezoid(r: Ranking) -> Array:
    heights = precision_so_far(r.tp - r.gain, r.fp_before) + precision_so_far(r.tp, r.fp)
    return r.by_class(r.reduce(r.gain * heights) / (2 * r.positives))


def ks(r: Ranking) -> Array:
    positives, negatives = r.positives.repeat(r.lengths, axis=1), r.negatives.repeat(r.lengths, axis=1)
    gaps = np.maximum(r.tp / positives - r.fp / negatives, r.fp_before / negatives - (r.tp - r.gain) / positives)
    return r.by_class(np.where(r.positives > 0, r.reduce(gaps, np.maximum), np.nan))


def macro(formula: PerClass) -> PerClass:
    return lambda r: mean_of_classes(formula(r), r.by_class(r.positives) > 0)


def weighted(formula: PerClass) -> PerClass:
    return lambda r: mean_of_classes(formula(r), r.by_class(r.positives))
