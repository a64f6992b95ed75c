"""From shares and counts to the size of each part."""

import math
from typing import NamedTuple

from evalkit.errors import InputError, counted
from evalkit.splits.scheme import Scheme
from evalkit.splits.units import Units

DEFAULT_TEST_SHARE = 0.25


class Sizes(NamedTuple):
    train: int
    valid: int
    test: int


def test_count(size: float, total: int) -> int:
    return math.ceil(size * total) if size < 1 else int(size)


def train_count(size: float, total: int) -> int:
    return math.floor(size * total) if size < 1 else int(size)


def holdout_sizes(scheme: Scheme, units: Units) -> Sizes:
    """Test rounds up and training down, as in scikit-learn. The part without a size gets the rest."""
    asked = {"--train-size": scheme.train_size, "--valid-size": scheme.valid_size, "--test-size": scheme.test_size}
    total = units.count
    room = total - scheme.gap * (2 if scheme.valid_size else 1)
    valid = scheme.valid_size or 0
    valid = max(1, round(valid * total)) if 0 < valid < 1 else int(valid)
    if scheme.test_size is None and scheme.train_size is not None:
        train = train_count(scheme.train_size, total)
        test = room - train - valid
    else:
        test = test_count(scheme.test_size or DEFAULT_TEST_SHARE, total)
        train = room - test - valid
        whole = math.isclose(sum(size or 0 for size in asked.values()), 1)  # rounding must not lose or want a row
        if scheme.train_size is not None and not whole:
            train = train_count(scheme.train_size, total)
    if min(train, test) < 1 or train + valid + test > room:
        flags = [f"{flag} {size:g}" for flag, size in (asked | {"--gap": scheme.gap}).items() if size]
        raise InputError(
            f"{counted(total, units.noun)} cannot fill the parts of {' '.join(flags) or 'a holdout'}: each part needs "
            f"at least one, and none can share. A size is a share below 1 or a count of {units.noun}s."
        )
    return Sizes(train, valid, test)
