"""Features as numbers: encoded once, then imputed and scaled from each split's training rows alone."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from evalkit.data import Array, Dataset
from evalkit.errors import InputError
from evalkit.limits import require_memory

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_CELLS = 2**16  # float64 temporaries of this size stay in the cache


@dataclass(frozen=True)
class Encoded:
    """A row of numbers per example, NaN where missing. `indicators` marks the 0/1 columns that stand for categories."""

    values: Array
    indicators: Array
    shape: tuple[int, ...]  # of one example, before flattening
    has_missing: bool

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def is_plain(self) -> bool:
        """Whether nothing but scaling would depend on the training rows."""
        return not (self.has_missing or self.indicators.any())


def encode(dataset: Dataset) -> Encoded:
    features = dataset.features
    assert features is not None
    if isinstance(features, np.ndarray):
        values, shape = features.reshape(len(features), -1), features.shape[1:] or (1,)
        indicators = np.zeros(values.shape[1], bool)
    else:
        values, indicators = _encode_frame(features, dataset.used)
        shape = values.shape[1:]
    if not values.shape[1]:
        raise InputError("There is no feature to learn from. Name some with --features.")
    return Encoded(values, indicators, shape, bool(np.isnan(values.min())))


def _encode_frame(frame: pd.DataFrame, used: Mapping[str, str]) -> tuple[Array, Array]:
    """Numbers first, then an indicator for each level of each category. A missing category is a level of its own."""
    numbers = [name for name, kind in used.items() if kind == "number"]
    categories = [name for name, kind in used.items() if kind == "category"]
    levels = [frame[name].factorize(sort=True, use_na_sentinel=False)[0] for name in categories]
    starts = np.cumsum([len(numbers), *(codes.max() + 1 for codes in levels)])
    require_memory(8.0 * len(frame) * starts[-1], f"A table of {starts[-1]:,} encoded features", "Use --drop.")
    values = np.zeros((len(frame), starts[-1]))
    values[:, : len(numbers)] = frame[numbers].to_numpy(np.float64, na_value=np.nan)
    for start, codes in zip(starts, levels, strict=False):
        values[np.arange(len(frame)), start + codes] = 1
    return values, np.arange(starts[-1]) >= len(numbers)


@dataclass(frozen=True)
class Scaler:
    """What the training rows say about each column."""

    mean: Array
    centre: Array
    spread: Array
    unseen: Array  # a level that no training row has, or a column that all of them lack
    constant: Array

    def apply(self, values: Array, out: Array, *, impute: bool) -> Array:
        """Scale in float64, whatever the type of `out`, so that a large offset costs no precision."""
        for rows in _blocks(*values.shape):
            block = np.where(np.isnan(values[rows]), self.mean, values[rows]) if impute else values[rows]
            with np.errstate(over="ignore"):
                np.divide(block - self.centre, self.spread, out=out[rows], casting="same_kind")
        return out


def fit_scaler(encoded: Encoded, rows: Array, standardize: bool) -> Scaler:
    mean, spread, count = moments(encoded.values, rows, encoded.has_missing)
    scaled = ~encoded.indicators & standardize
    return Scaler(
        mean=mean,
        centre=np.where(scaled, mean, 0.0),
        spread=np.where(scaled & (spread > 0), spread, 1.0),
        unseen=(count == 0) | (encoded.indicators & (mean == 0)),
        constant=scaled & (spread == 0),
    )


def moments(values: Array, rows: Array, has_missing: bool = False) -> tuple[Array, Array, Array]:
    """Each column's mean, standard deviation and count over `rows`. A constant column's deviation is exactly 0."""
    width = values.shape[1]
    mean, count = np.zeros(width), np.full(width, len(rows))
    for is_second in (False, True):  # the second pass sums small deviations from the first one's mean
        total, squares = np.zeros(width), np.zeros(width)
        for part in _blocks(len(rows), width):
            deviations = values[rows[part]] - mean
            if has_missing:
                missing = np.isnan(deviations)
                deviations[missing] = 0
                count -= 0 if is_second else missing.sum(0)
            total += deviations.sum(0)
            if is_second:
                squares += np.einsum("ij,ij->j", deviations, deviations)
        shift = total / np.maximum(count, 1)
        mean = mean + shift
    spread = np.sqrt(np.maximum(squares / np.maximum(count, 1) - shift**2, 0))
    return mean, np.where(spread > 2 * np.spacing(np.abs(mean)), spread, 0.0), count


def _blocks(n_rows: int, width: int) -> Iterator[slice]:
    step = max(1, _BLOCK_CELLS // width)
    return (slice(start, start + step) for start in range(0, n_rows, step))
