import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

import evalkit
from evalkit.data import Predictions
from evalkit.inference.resampling import resample_metrics
from evalkit.metrics import lookup


def scored(n=300, seed=0, shift=1.0):
    random = np.random.default_rng(seed)
    truth = random.random(n) < 0.4
    return truth, 1 / (1 + np.exp(-(random.normal(size=n) + shift * (truth - 0.5)).round(1)))


def intervals(*arrays, **options):
    report = evalkit.evaluate(*arrays, ci=True, **options).to_dict()
    return report["metrics"], {warning["code"] for warning in report["warnings"]}


def ends(found):
    return found["low"], found["high"]


@pytest.mark.parametrize("level", [0.9, 0.95])
def test_proportions_get_wilsons_interval_on_their_own_denominator(level):
    truth, scores = scored()
    tn, fp, fn, tp = sk.confusion_matrix(truth, scores >= 0.5).ravel()
    shares = {"accuracy": (tp + tn, fp + fn), "precision": (tp, fp), "recall": (tp, fn), "fpr": (fp, tn)}
    shares |= {
        "npv": (tn, fn),
        "specificity": (tn, fp),
        "error_rate": (fp + fn, tp + tn),
        "f1_micro": (tp + tn, fp + fn),
    }
    found, _ = intervals(truth, None, scores, metrics=list(shares), level=level)
    for name, (hits, misses) in shares.items():
        assert found[name]["method"] == "wilson"
        assert ends(found[name]) == pytest.approx(stats.binomtest(hits, hits + misses).proportion_ci(level, "wilson"))


def test_delong_from_all_pairs_with_ties():
    truth, scores = scored()
    wins = (np.sign(scores[truth][:, None] - scores[~truth]) + 1) / 2
    error = np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
    found, codes = intervals(truth, None, scores, metrics=["roc_auc"])
    assert ends(found["roc_auc"]) == pytest.approx(stats.norm.interval(0.95, wins.mean(), error))
    assert not codes


@pytest.mark.parametrize(("n", "shift"), [(40, 1), (200, 3.5)], ids=["few rows", "near 1"])
def test_delong_warns_where_it_runs_narrow(n, shift):
    truth, scores = scored(n, shift=shift)
    assert "narrow_interval" in intervals(truth, None, scores, metrics=["roc_auc"])[1]


def test_the_bootstrap_agrees_with_scipys():
    truth, scores = scored()
    found, _ = intervals(truth, None, scores, metrics=["f1", "brier"], resamples=4000)
    statistics = {
        "f1": lambda y, s, axis: 2 * (y * (s >= 0.5)).sum(axis) / (y.sum(axis) + (s >= 0.5).sum(axis)),
        "brier": lambda y, s, axis: np.square(y - s).mean(axis),
    }
    for name, statistic in statistics.items():
        low, high = stats.bootstrap(
            (truth, scores), statistic, paired=True, method="percentile", random_state=0
        ).confidence_interval
        assert ends(found[name]) == pytest.approx((low, high), abs=(high - low) / 25)


def test_weights_and_groups_leave_the_closed_forms():
    truth, scores = scored()
    for extra, method in (({"weight": scores}, "bootstrap"), ({"group": np.arange(300) // 3}, "group bootstrap")):
        found, _ = intervals(truth, None, scores, metrics=["accuracy", "roc_auc"], **extra)
        assert {one["method"] for one in found.values()} == {method}


def test_repeats_of_a_row_add_no_confidence(cli):
    truth, scores = scored(200)
    once = pd.DataFrame({"row": range(200), "repeat": 0, "fold": np.arange(200) % 5, "y_true": truth * 1})
    once = once.assign(y_pred=(scores >= 0.5) * 1, prob_1=scores, evalkit_task="binary")
    pd.concat([once.assign(repeat=repeat) for repeat in range(10)]).to_csv("oof.csv", index=False)
    low, high = stats.binomtest(int((truth == (scores >= 0.5)).sum()), 200).proportion_ci(method="wilson")
    assert ends(cli.report("metrics oof.csv --ci -m accuracy")["metrics"]["accuracy"]) == pytest.approx(
        (low, high), abs=0.015
    )


def test_a_perfect_score_on_few_rows_is_not_shown_as_certain():
    found, codes = intervals([0, 1] * 8, None, [0.1, 0.9] * 8, metrics=["accuracy", "f1"])
    assert found["accuracy"]["low"] < 0.85
    assert "zero_width_interval" in codes


def test_undefined_resamples_are_counted():
    found, codes = intervals([1] + [0] * 49, None, np.linspace(0.6, 0.1, 50), metrics=["average_precision"])
    assert found["average_precision"]["undefined_resamples"] == pytest.approx(1000 * 0.98**50, abs=50)
    assert "undefined_resamples" in codes


def test_some_metrics_get_a_reason_instead():
    for found in (
        intervals([0.5, 1.5, 2], [1, 1.2, 2], metrics=["max_error"])[0]["max_error"],
        intervals([0, 1, 1], None, [0.2, 0.7, 0.4], metrics=["ece"])[0]["ece"],
        intervals([0, 1, 1], [0, 1, 0], metrics=["accuracy"], group=["a"] * 3)[0]["accuracy"],
    ):
        assert found["value"] is not None
        assert "low" not in found
        assert found["reason"]


def test_resamples_do_not_depend_on_threads_or_on_other_metrics(monkeypatch):
    truth, scores = scored(3000)
    model = Predictions("binary", truth * 1, ("0", "1"), 1, (scores > 0.5) * 1, scores, "probability")
    (together,) = resample_metrics([model], [lookup("f1"), lookup("roc_auc"), lookup("brier")], 200, 7)
    monkeypatch.setattr("evalkit.metrics.threads._MOST_THREADS", 1)
    for name in together:
        np.testing.assert_array_equal(resample_metrics([model], [lookup(name)], 200, 7)[0][name], together[name])


def test_intervals_cover_the_truth_on_few_groups():
    covered = 0
    for seed in range(300):
        random, group = np.random.default_rng(seed), np.arange(200) % 10
        truth, right = random.random(200) < 0.5, random.random(200) < random.beta(3, 1, 10)[group]
        low, high = ends(
            intervals(truth, truth == right, metrics=["accuracy"], group=group, resamples=400)[0]["accuracy"]
        )
        covered += low <= 0.75 <= high
    assert 0.91 <= covered / 300 <= 0.99


@pytest.mark.parametrize("groups", [2, 4])
def test_a_handful_of_groups_get_the_t_interval_of_their_means(groups):
    group = np.arange(400) % groups
    errors = 10 + np.array([0.0, 0.5, 0.2, 0.9])[group]
    truth = np.linspace(0, 1, 400)
    found, _ = intervals(truth, truth + errors, metrics=["mae"], group=group, resamples=20_000)
    means = errors[:groups]
    assert ends(found["mae"]) == pytest.approx(
        stats.t.interval(0.95, groups - 1, means.mean(), stats.sem(means)), abs=0.05
    )


def test_groups_of_no_weight_add_no_confidence():
    truth, scores = scored()
    group = np.arange(300) % 50
    found, codes = intervals(truth, None, scores, metrics=["accuracy"], group=group, weight=(group < 2) * 1)
    assert ends(found["accuracy"]) == (0, 1)
    assert "few_groups" in codes


def test_a_level_beyond_the_resamples_reach_still_widens_the_interval():
    truth, scores = scored()
    losses = np.square(truth - scores)
    found, _ = intervals(truth, None, scores, metrics=["brier"], level=0.9999)
    assert np.diff(ends(found["brier"])) == pytest.approx(2 * stats.norm.isf(0.00005) * stats.sem(losses), rel=0.06)


def test_uneven_weights_or_groups_draw_a_warning():
    truth, scores = scored()
    place = np.arange(300)
    for extra, warned in (
        ({"weight": np.where(place < 5, 100, 1)}, True),
        ({"group": place.clip(max=100)}, True),
        ({"weight": 1 + place % 5}, False),
        ({"group": place % 25}, False),
    ):
        assert intervals(truth, None, scores, metrics=["accuracy"], **extra)[1] == (
            {"narrow_interval"} if warned else set()
        )


def test_a_perfect_class_is_not_shown_as_certain():
    found, codes = intervals(list("aabbcc") * 10, list("aabcbc") * 10)
    assert all(one["low"] < one["high"] for one in found.values())
    assert codes == {"zero_width_interval"}
