"""The warnings that need no training."""

from collections.abc import Sequence

from evalkit.data import Dataset, Notes, Split
from evalkit.diagnostics.classes import check_classes
from evalkit.diagnostics.duplicates import check_duplicates
from evalkit.diagnostics.features import check_features


def check_splits(dataset: Dataset, splits: Sequence[Split], notes: Notes) -> None:
    """What is wrong with these splits, whatever the model."""
    check_classes(dataset, splits, notes)
    check_duplicates(dataset, splits, notes)


def check_data(dataset: Dataset, splits: Sequence[Split], notes: Notes) -> None:
    """What is wrong with these splits, or with the features that a model is to learn from."""
    check_splits(dataset, splits, notes)
    check_features(dataset, notes)
