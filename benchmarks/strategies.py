"""What halving and tpe save over random search at an equal score: python -m benchmarks.strategies

Work is counted as epochs x fits, in units of one fully trained candidate, so the machine's load does not matter.
A search's score is its winner's cross-validated log loss or RMSE. Random search's expected best after n trials is
worked out exactly from a large pool of random candidates on the same splits, which takes most of the noise out of it.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

import evalkit

SAMPLES = Path(__file__).parent.parent / "sample_data"
EPOCHS = 27
TRIALS = (27, 54)
POOL = 200
ROWS = 384  # of each data set, which keeps the run to minutes
SPACE = {"lr": "1e-5:1:log", "weight_decay": "1e-6:1:log", "dropout": "0:0.8"}
PROBLEMS = {
    "digits": ("digit", "log_loss"),
    "breast_cancer": ("diagnosis", "log_loss"),
    "diabetes": ("progression", "rmse"),
}


def search(problem: str, strategy: str, trials: int, seed: int) -> tuple[list[float], float]:
    """The losses of the fully trained candidates, best first, and the work done in all."""
    target, loss = PROBLEMS[problem]
    report = evalkit.search(
        pd.read_csv(SAMPLES / f"{problem}.csv").sample(ROWS, random_state=0),
        target,
        space=SPACE,
        strategy=strategy,
        trials=trials,
        params={"epochs": EPOCHS, "hidden": 32, "batch_size": 64},
        metrics=[loss],
        folds=3,
        resamples=20,
        seed=seed,
    ).to_dict()
    candidates = report["candidates"]
    budgets = [candidate.get("budget", 1) for candidate in candidates]
    rungs = set(budgets)  # each round of halving trains its candidates afresh
    work = sum(round(EPOCHS * rung) / EPOCHS for budget in budgets for rung in rungs if rung <= budget)
    return [candidate["metrics"][loss]["value"] for candidate in candidates if candidate["status"] == "ok"], work


def expected_best(losses: list[float]) -> np.ndarray:
    """The mean of the least of n of these sorted losses, for n = 1, 2, ..."""
    size = len(losses)
    none_among_first = hypergeom.pmf(0, size, np.arange(size + 1), np.arange(1, size + 1)[:, None])
    return -np.diff(none_among_first, axis=1) @ losses


def trials_to_match(curve: np.ndarray, loss: float) -> float:
    """How many random trials reach this loss on average; infinite if the whole pool does not."""
    reached = np.flatnonzero(curve <= loss)
    return reached[0] + 1 if len(reached) else np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    warnings.simplefilter("ignore")
    print("| data | strategy | trials | work | best loss | random, same work | random's work to match | saving |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for problem in PROBLEMS:
        curves = [expected_best(search(problem, "random", POOL, seed)[0])[: POOL // 2] for seed in seeds]
        curve = np.mean(curves, axis=0)
        for strategy in ("halving", "tpe"):
            for trials in TRIALS:
                runs = [search(problem, strategy, trials, seed) for seed in seeds]
                best, work = np.array([losses[0] for losses, _ in runs]), np.mean([work for _, work in runs])
                same = np.array([own[round(work) - 1] for own in curves])
                error = np.std(best - same, ddof=1) / np.sqrt(len(seeds))
                match = trials_to_match(curve, best.mean())
                over, match = ("> ", len(curve)) if np.isinf(match) else ("", match)
                print(
                    f"| {problem} | {strategy} | {trials} | {work:.0f} | {best.mean():.4g} ± {error:.1g} "
                    f"| {same.mean():.4g} | {over}{match} | {over}{match / work:.1f}x |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
