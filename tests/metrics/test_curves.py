import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from evalkit.inference.bands import GRID, pr_heights, roc_heights
from evalkit.metrics.curves import Sweep, enclosing, mean_curve
from evalkit.metrics.ranking import ranked

seeds = st.integers(0, 2**32 - 1)


def problem(seed, digits=1, n=47):
    random = np.random.default_rng(seed)
    positive = np.append([True, False], random.random(n - 2) < 0.4)
    return (random.normal(size=n) + positive).round(digits), positive


def area(curve):
    return np.trapezoid(*curve.outline()[::-1])


@given(seed=seeds, weighted=st.booleans())
def test_points_are_scikit_learns(seed, weighted):
    scores, positive = problem(seed)
    weight = np.random.default_rng(seed).uniform(0.1, 2, len(scores)) if weighted else None
    sweep = Sweep.of(scores, positive, weight)
    roc, pr = sweep.roc(), sweep.pr()
    expected = sk.roc_curve(positive, scores, sample_weight=weight, drop_intermediate=False)
    np.testing.assert_allclose([roc.x, roc.y, roc.thresholds], expected)
    precision, recall, _ = sk.precision_recall_curve(positive, scores, sample_weight=weight)
    np.testing.assert_allclose([pr.x, pr.y], [recall[::-1], precision[::-1]])


@given(seed=seeds, digits=st.sampled_from([0, 1, 9]))
def test_the_area_of_a_mean_curve_is_the_mean_area(seed, digits):
    problems, weights = [problem(seed + index, digits, 20 + index) for index in range(3)], [1, 2, 5]
    sweeps = [Sweep.of(*one, None).corners() for one in problems]
    for draw, score in ((Sweep.roc, sk.roc_auc_score), (Sweep.pr, sk.average_precision_score)):
        expected = np.average([score(positive, scores) for scores, positive in problems], weights=weights)
        assert area(mean_curve([draw(sweep) for sweep in sweeps], weights)) == pytest.approx(expected)


def test_enclosing_looks_at_the_whole_curve_and_not_the_area():
    def curve(*scores):
        return Sweep.of(np.array(scores, float), np.array([0, 0, 0, 1, 1, 1], bool), None).roc()

    perfect, early, late = curve(1, 2, 3, 4, 5, 6), curve(2, 3, 4, 1, 5, 6), curve(1, 2, 6, 3, 4, 5)
    assert (enclosing(perfect, early), enclosing(late, perfect)) == (1, -1)
    assert (enclosing(early, late), enclosing(early, early)) == (0, 0)


def test_thinning_keeps_the_ends_and_the_shape():
    scores, positive = problem(0, 9, 20_000)
    thin = Sweep.of(scores, positive, None).roc().thinned(200)
    assert len(thin.x) <= 200
    assert (thin.x[0], thin.y[0], thin.x[-1], thin.y[-1]) == (0, 0, 1, 1)
    assert area(thin) == pytest.approx(sk.roc_auc_score(positive, scores), abs=1e-3)


@given(seed=seeds, digits=st.sampled_from([0, 9]))
def test_a_bands_heights_lie_on_the_curve(seed, digits):
    scores, positive = problem(seed, digits)
    ranking = ranked(scores, positive)
    steps = (ranking.tp[0], ranking.fp[0], ranking.fp_before[0], ranking.negatives[0, 0])
    fpr, tpr, _ = sk.roc_curve(positive, scores)
    heights = roc_heights(*steps)
    assert (np.interp(GRID - 1e-9, fpr, tpr, left=0) - 1e-6 <= heights).all()
    assert (heights <= np.interp(GRID + 1e-9, fpr, tpr) + 1e-6).all()
    precision, recall, _ = (values[::-1] for values in sk.precision_recall_curve(positive, scores))
    either_side = [precision[np.searchsorted(recall, (GRID + nudge).clip(1e-9, 1))] for nudge in (-1e-9, 1e-9)]
    assert np.isclose(pr_heights(*steps), either_side).any(axis=0).all()
