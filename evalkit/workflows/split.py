"""The `split` command: make a plan, and show what each part holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evalkit.data import Array, Dataset, Notes, Split
from evalkit.diagnostics.data import check_splits
from evalkit.options import Randomness, Splitting
from evalkit.report.findings import Findings, settings_of
from evalkit.report.views import Cell, Chart, Panel, Series, Table
from evalkit.splits import Plan, make_plan

MOST_SPLITS_SHOWN = 12
MOST_CLASSES_SHOWN = 10
MOST_COUNTS = 2_000_000  # in the JSON report, over all splits and classes
MOST_SPLITS_DRAWN = 30
MOST_ROWS_DRAWN = 400
_PARTS = ("train", "valid", "test")


def split(dataset: Dataset, notes: Notes, splitting: Splitting, randomness: Randomness) -> tuple[Findings, Plan]:
    plan = make_plan(dataset, splitting, randomness.seed, notes, three_way=True)
    check_splits(dataset, plan.splits, notes)
    totals = _totals(dataset, np.arange(len(dataset)))
    counted = len(plan.splits) * len(dataset.classes) <= MOST_COUNTS
    body = {
        "n": len(dataset),
        "task": dataset.task,
        "classes": dataset.classes,
        "method": plan.method,
        "splits": [_entry(dataset, one, totals, counted) for one in plan.splits],
    }
    settings = settings_of(splitting, randomness)
    return Findings("split", notes, settings, body, [_table(plan, totals)], lambda: _panels(plan, totals)), plan


def _totals(dataset: Dataset, rows: Array) -> Array:
    """The rows of each class, or the sum of a numeric target."""
    truth = dataset.truth[rows]
    return truth.sum(keepdims=True) if dataset.task == "regression" else np.bincount(truth, None, len(dataset.classes))


def _parts(dataset: Dataset, one: Split, totals: Array) -> dict[str, tuple[int, Array]]:
    """Each part's size and totals, without listing a training set that is every other row."""
    given = zip(_PARTS, (one.train, one.valid, one.test), strict=True)
    parts = {name: (len(rows), _totals(dataset, rows)) for name, rows in given if rows is not None}
    return parts if one.train is not None else {"train": (one.n_train, totals - parts["test"][1])} | parts


def _entry(dataset: Dataset, one: Split, totals: Array, counted: bool) -> dict[str, Any]:
    parts = _parts(dataset, one, totals)
    entry: dict[str, Any] = {"repeat": one.repeat, "fold": one.fold}
    entry |= {f"n_{name}": size for name, (size, _) in parts.items()}
    for name, (size, sums) in parts.items():
        if dataset.task == "regression":
            entry[f"{name}_mean"] = sums[0] / size
        elif counted:
            entry[f"{name}_counts"] = dict(zip(dataset.classes, sums.tolist(), strict=True))
    return entry


def _shown_classes(totals: Array) -> Array:
    """The largest classes, in class order. For a numeric target, its one total."""
    return np.sort(np.argsort(-totals, kind="stable")[:MOST_CLASSES_SHOWN])


def _table(plan: Plan, totals: Array) -> Table:
    dataset, shown, several = plan.dataset, _shown_classes(totals), len(plan.splits) > 1
    numeric = dataset.task == "regression"

    def row(name: str, size: int, sums: Array) -> list[Cell]:
        shares: Sequence[Cell] = [float(sums[0] / size)] if numeric else [_percent(c / size) for c in sums[shown]]
        return [name, size, *shares]

    rows = [row("all", len(dataset), totals)]
    listed = plan.splits if len(plan.splits) <= MOST_SPLITS_SHOWN else plan.splits[:3]
    for one in listed:
        for name, part in _parts(dataset, one, totals).items():
            rows.append(row(f"{plan.label(one)} {name}" if several else name, *part))
    caption = []
    if len(listed) < len(plan.splits):
        sizes = [len(one.test) for one in plan.splits]
        spread = f"{min(sizes):,}" + (f" to {max(sizes):,}" if max(sizes) > min(sizes) else "")
        caption.append(
            f"The first {len(listed)} of {len(sizes):,} splits; --json has all. Rows per test part: {spread}."
        )
    if plan.method == "bootstrap":
        share = np.mean([len(one.test) for one in plan.splits]) / len(dataset)
        caption.append(f"Training rows are drawn with replacement; the {share:.1%} never drawn are the test part.")
    if len(shown) < len(totals):
        caption.append(f"The {len(shown)} largest of {len(totals):,} classes.")
    headers = [f"mean {dataset.target_name}"] if numeric else [dataset.classes[index] for index in shown]
    return Table(f"Split: {plan.title}", ["part", "rows", *headers], rows, " ".join(caption))


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def _panels(plan: Plan, totals: Array) -> list[Panel]:
    splits = plan.splits[:MOST_SPLITS_DRAWN]
    title = plan.title + (f" (the first {len(splits)})" if len(splits) < len(plan.splits) else "")
    return [_membership(plan.dataset, splits, title), _balance(plan.dataset, splits, totals)]


def _membership(dataset: Dataset, splits: Sequence[Split], title: str) -> Chart:
    """A dot for each row in each split, coloured by its part."""
    order = np.arange(len(dataset)) if dataset.time is None else np.argsort(dataset.time, kind="stable")
    places = np.unique(np.linspace(0, len(dataset) - 1, MOST_ROWS_DRAWN).astype(int))
    series = []
    for colour, name in ((0, "train"), (2, "valid"), (1, "test")):
        parts = [one.train_rows() if name == "train" else getattr(one, name) for one in splits]
        if parts[0] is not None:
            which, place = np.nonzero([np.isin(order[places], rows) for rows in parts])
            series.append(Series(which, places[place], name, "points", colour))
    names = [str(index) for index in range(len(splits))]
    return Chart(title, "split", "row" if dataset.time is None else "row, in time order", series, x_names=names)


def _balance(dataset: Dataset, splits: Sequence[Split], totals: Array) -> Chart:
    shares, x = np.array([_totals(dataset, one.test) / len(one.test) for one in splits]), np.arange(len(splits))
    numeric, names = dataset.task == "regression", [str(index) for index in x]
    series = [
        Series(
            x, shares[:, index], "" if numeric else dataset.classes[index], "main" if len(x) > 1 else "marker", colour
        )
        for colour, index in enumerate(_shown_classes(totals))
    ]
    measure = f"mean {dataset.target_name}" if numeric else "class share"
    return Chart("What each test part holds", "split", measure, series, x_names=names)
