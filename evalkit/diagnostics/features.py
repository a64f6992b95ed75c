"""Features that a model should not be given: copies of the target, and ids."""

import numpy as np

from evalkit.data import Array, Dataset, Notes
from evalkit.diagnostics.sample import Sample, sample_features, ties
from evalkit.errors import listing
from evalkit.readers.names import is_id

# The share of the target's disorder that is left once the rows are sorted by a feature. Iris's petal width,
# as strong as honest features come, leaves about 10%.
LEAK_OF_CLASSES = 0.03
LEAK_OF_NUMBERS = 0.002
FEWEST_CHANGES = 12  # with fewer to explain, some feature does it by luck
FEWEST_ROWS = 20
FEW_VALUES = 20


def check_features(dataset: Dataset, notes: Notes) -> None:
    if dataset.features is None or dataset.features.ndim > 2 or len(dataset) < FEWEST_ROWS:
        return  # one pixel of an image is neither an id nor a leak
    sample = sample_features(dataset)
    order = np.argsort(sample.values, kind="stable")  # ties stay in random order, not in the file's
    ordered = np.take_along_axis(sample.values, order, axis=1)
    equal = ties(ordered)
    counters = _counters(ordered, equal, len(dataset)) & ~sample.is_category
    _check_ids(sample, counters, equal, notes)
    leaks = _leaks(dataset, sample, order, equal) & ~counters
    if leaks.any():
        notes.warn(
            "target_leak",
            f"The target can be read off almost perfectly from {listing(np.array(sample.names)[leaks], 5)} alone. "
            "If that is derived from the target, or is not known yet when you predict, the scores are too good: "
            "leave it out with --drop.",
        )


def _counters(ordered: Array, equal: Array, n: int) -> Array:
    """Whole numbers that never recur and leave few gaps, as row numbers and serial numbers do."""
    whole = np.all(ordered == np.round(ordered), axis=1)
    found: Array = whole & ~equal.any(axis=1) & (ordered[:, -1] - ordered[:, 0] < 2 * n)
    return found


def _check_ids(sample: Sample, counters: Array, equal: Array, notes: Notes) -> None:
    names, distinct = np.array(sample.names), 1 + (~equal).sum(axis=1)
    unique = counters | (sample.is_category & (distinct > 0.9 * len(sample.rows)))
    if unique.any():
        notes.warn(
            "id_feature",
            f"The model is given {listing(names[unique], 5)}, which numbers or names the rows as an id does. It can "
            "learn the order of the file from that, which is of no use on new rows. Leave it out with --drop or --id.",
        )
    named = np.array([is_id(name) for name in sample.names], bool) & ~unique & (distinct > 2)
    if named.any():
        notes.warn(
            "id_feature",
            f"The model is given {listing(names[named], 5)}, which is named like an id. If its rows belong together, "
            "as one patient's do, pass it as --group so that they stay on one side of each split. Else --drop it.",
        )


def _leaks(dataset: Dataset, sample: Sample, order: Array, equal: Array) -> Array:
    """Sorted by a feature that gives the target away, neighbouring rows have the same or the next target."""
    _, target, counts = np.unique(dataset.truth[sample.rows], return_inverse=True, return_counts=True)
    steps = np.diff(target[order])
    if dataset.task == "regression":
        disorder, by_chance, most = steps**2.0, 2 * target.var(), LEAK_OF_NUMBERS
    else:
        disorder, by_chance, most = steps != 0, 1 - np.sum((counts / len(target)) ** 2), LEAK_OF_CLASSES
    # The levels of a category have no order, so only the neighbours within each level count.
    distinct = 1 + (~equal).sum(axis=1)
    levelled = (distinct <= len(target) / 5) & (sample.is_category | (distinct <= FEW_VALUES))
    counted = equal | ~levelled[:, None]
    unavoidable = np.where(levelled, 0, len(counts) - 1)  # the steps from each target to the next
    expected = by_chance * counted.sum(axis=1) - unavoidable
    changes = min(len(target) - counts.max(), len(target) / 2) * 2
    left = (disorder * counted).sum(axis=1) - unavoidable
    found: Array = (left <= most * expected) & (expected >= FEWEST_CHANGES) & (changes >= FEWEST_CHANGES)
    return found
