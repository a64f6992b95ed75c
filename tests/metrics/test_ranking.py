"""Every way to rank, at sizes that reach it, against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from evalkit.metrics import ranking, threads

EXTREMES = [0.0, 5e-324, 1e-300, 2.0**-511, 1e-150, 1.0, np.nextafter(2, 0), 2.0, 1e150, 2.0**513, 1e300]
SHAPES = {
    "probabilities": lambda x: 1 / (1 + np.exp(-x)),
    "signed": lambda x: x,
    "heavy ties": lambda x: (1 / (1 + np.exp(-x))).round(2),
    "signed ties": lambda x: x.round(1),
    "some ties": lambda x: x.astype(np.float32).astype(float),
    "ties only at first": lambda x: np.where(np.arange(len(x)) < threads.BLOCK, 0.25, x),
    "one long tie at last": lambda x: np.where(np.arange(len(x)) < 50_000, x, 0.25),
    "a sign only at last": lambda x: np.append(np.exp(-np.abs(x[:-1])), -1),
    "no spare bit": lambda x: np.sign(x) * 10 ** (np.abs(x) * 80 - 250),
}


def check(scores, positive, weights=None):
    found = ranking.ranked(scores, positive, weights)
    places = np.unique(scores, return_inverse=True)[1]  # scikit-learn subtracts scores, which may overflow
    assert ranking.roc_auc(found).item() == pytest.approx(sk.roc_auc_score(positive, places), rel=1e-12)
    expected = sk.average_precision_score(positive, places)
    assert ranking.average_precision(found).item() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_more_rows_than_a_block(shape):
    random = np.random.default_rng(0)
    positive = random.random(threads.BLOCK + 5000) < 0.3
    check(SHAPES[shape](random.normal(size=len(positive)) + positive), positive)


@given(
    rows=st.lists(st.tuples(st.sampled_from(EXTREMES), st.sampled_from([1, 1, -1]), st.booleans()), max_size=5),
    weighted=st.booleans(),
)
def test_scores_at_the_limits_of_a_float(rows, weighted):
    size, sign, positive = map(np.array, zip(*rows, (0.0, 1, True), (1.0, 1, False), strict=True))
    check(size * sign, positive, np.ones((1, len(size))) if weighted else None)


@pytest.mark.parametrize("size", EXTREMES)
@pytest.mark.parametrize("sign", [1, -1])
def test_neighbouring_floats_keep_their_order(size, sign):
    scores = np.array([np.nextafter(sign * size, -np.inf), sign * size, np.nextafter(sign * size, np.inf), 0.0])
    check(scores, np.array([False, True, False, True]))


def test_an_error_in_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.threaded(lambda item: 1 / item, [3, 2, 1, 0, 1], threads.BLOCK)
