"""The steps of a binary problem whose rows have no weights, so that no row's place is needed, only counts.

Each score and its label become one integer, and a plain sort of those is several times faster than an argsort.
Keys ascend as scores descend, and the lowest bit is the label, so negatives come first among equal scores.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np

from evalkit.data import Array
from evalkit.metrics.order import distinct
from evalkit.metrics.threads import BLOCK, blocks, sort_in_threads, threaded

_HALF = np.uint64(2**62)  # a float's bits at 2.0, and twice its bits at about 1e-154
_HEAVY_TIES = 16  # rows for each distinct key of a block

Pack: TypeAlias = Callable[[Array], Array]


class Counts(NamedTuple):
    """At each step: its positive rows, the negatives that score at least as much, and those that score more."""

    gain: Array
    fp: Array
    fp_before: Array


class _NoSpareBit(Exception):
    """These scores need all 64 bits."""


def _below_two(scores: Array) -> Array:
    """For probabilities, however small."""
    if scores.view(np.uint64).max(initial=0) >= _HALF:
        raise _NoSpareBit
    return scores.view(np.int64) * -2


def _of_either_sign(scores: Array) -> Array:
    """For zero, and sizes from about 1e-154 to 1e154."""
    sizes = scores.view(np.uint64) << np.uint64(1)
    if (sizes - np.uint64(1)).min() < _HALF or sizes.max() >= 3 * _HALF:  # zero wraps round, and passes
        raise _NoSpareBit
    keys: Array = (np.maximum(sizes, _HALF, out=sizes) - _HALF).view(np.int64)
    flips = ~(scores.view(np.int64) >> 63)
    keys ^= flips
    keys -= flips
    return keys


def count_steps(scores: Array, positive: Array) -> Counts | None:
    """None for scores that are both of extreme size and not probabilities."""
    for pack in (_below_two, _of_either_sign):
        with suppress(_NoSpareBit):
            return _count(pack, scores, positive)
    return None


def _count(pack: Pack, scores: Array, positive: Array) -> Counts:
    def keys_of(run: slice, out: Array | None = None) -> Array:
        keys = pack(scores[run])
        return np.add(keys, positive[run], out=keys if out is None else out)

    def sorted_keys(run: slice) -> Array:
        keys = keys_of(run)
        keys.sort()
        return keys

    runs = blocks(len(scores))
    first = sorted_keys(runs[0])
    if len(runs) == 1:
        return _of_sorted(first)
    if len(distinct(first)[0]) * _HEAVY_TIES < BLOCK:  # blocks sort within the cache, and leave little to merge
        return _of_tied(*_merged(threaded(lambda run: distinct(sorted_keys(run)), runs, len(scores))))

    def pieces() -> list[Array]:
        """Of all the keys in order. No tie straddles two, so a few ties slow only the pieces that hold them."""
        keys = np.empty(len(scores), np.int64)
        threaded(lambda run: keys_of(run, keys[run]), runs, len(scores))
        sort_in_threads(keys)
        return np.split(keys, keys.searchsorted(keys[BLOCK::BLOCK] & -2))

    return _joined(threaded(lambda piece: (_of_sorted(piece), len(piece)), pieces(), len(scores)))


def _joined(counted: list[tuple[Counts, int]]) -> Counts:
    """From each piece's own counts and its number of rows."""
    parts, above = [part for part, _ in counted], 0
    for part, size in counted:
        for counts in (part.fp,) if part.fp is part.fp_before else (part.fp, part.fp_before):
            counts += above
        above += size - int(part.gain.sum())
    fp = np.concatenate([part.fp for part in parts])
    if all(part.fp is part.fp_before for part in parts):
        return _untied(fp)
    return Counts(np.concatenate([part.gain for part in parts]), fp, np.concatenate([part.fp_before for part in parts]))


def _merged(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    keys, places = np.unique(np.concatenate([keys for keys, _ in parts]), return_inverse=True)
    return keys, np.bincount(places, np.concatenate([_sizes(ends) for _, ends in parts])).astype(np.int64).cumsum()


def _sizes(ends: Array) -> Array:
    sizes = ends.copy()
    sizes[1:] -= ends[:-1]
    return sizes


def _of_sorted(keys: Array) -> Counts:
    """Unless a positive row ties with another row, each is a step, and its place counts the rows above it."""
    places = np.flatnonzero((keys.astype(np.uint8) & 1).view(bool))
    if ((keys.take(places) - keys.take(places - 1)).view(np.uint64) < 2).any():
        return _of_tied(*distinct(keys))
    return _untied(places - np.arange(len(places)))


def _untied(fp: Array) -> Counts:
    return Counts(np.broadcast_to(1, fp.shape), fp, fp)


def _of_tied(keys: Array, ends: Array) -> Counts:
    """From the distinct keys, and how many rows there are up to and including each."""
    steps, sizes = np.flatnonzero(keys & 1), _sizes(ends)
    gain = sizes[steps]
    fp = ends[steps] - gain.cumsum()
    return Counts(gain, fp, fp - sizes[steps - 1] * (keys[steps - 1] == keys[steps] - 1))
