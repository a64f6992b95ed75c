"""What users would write in place of `evalkit metrics FILE`: `python scripts.py sklearn|rapidstats FILE`."""

import json
import sys


def with_sklearn(path: str) -> dict[str, float]:
    import pandas as pd
    from sklearn import metrics

    frame = pd.read_csv(path, engine="pyarrow")
    truth, scores = frame["y_true"].to_numpy(), frame["y_score"].to_numpy()
    predicted = scores >= 0.5
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, predicted, average="binary")
    return {
        "accuracy": metrics.confusion_matrix(truth, predicted).trace() / len(truth),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "roc_auc": metrics.roc_auc_score(truth, scores),
        "average_precision": metrics.average_precision_score(truth, scores),
        "log_loss": metrics.log_loss(truth, scores),
    }


def with_rapidstats(path: str) -> dict[str, float]:
    import polars as pl
    from rapidstats import metrics

    frame = pl.read_csv(path)
    truth, scores = frame["y_true"] == 1, frame["y_score"]
    matrix = metrics.confusion_matrix(truth, scores >= 0.5)
    chance = pl.when(truth).then(scores).otherwise(1 - scores).clip(sys.float_info.epsilon)
    return {
        "accuracy": matrix.acc,
        "precision": matrix.precision,
        "recall": matrix.tpr,
        "f1": matrix.fbeta,
        "roc_auc": metrics.roc_auc(truth, scores),
        "average_precision": metrics.average_precision(truth, scores),
        "log_loss": -pl.select(chance.log().mean()).item(),
    }


if __name__ == "__main__":
    print(json.dumps({"sklearn": with_sklearn, "rapidstats": with_rapidstats}[sys.argv[1]](sys.argv[2])))
