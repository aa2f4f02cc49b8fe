"""How much of a gap to the published table the threshold can explain, for the rows that `afqmc` has run."""

import numpy as np
from pyarrow import parquet
from sklearn.metrics import roc_curve

from benchmarks.harness import OUT, arguments, record, workspace


def main() -> None:
    arguments(__doc__).parse_args()
    figures = {}
    for path in sorted(OUT.glob("afqmc/*/report/predictions.parquet")):
        table = parquet.read_table(path).to_pydict()
        # The row's own matcher comes before the baselines.
        name = next(column for column in table if column.startswith("score:")).removeprefix("score:")
        labels = np.array(table["label"])
        false_rate, true_rate, _ = roc_curve(labels, table[f"score:{name}"])
        accuracies = labels.mean() * true_rate + (1 - labels.mean()) * (1 - false_rate)
        figures[path.parents[1].name] = {
            "threshold_from_the_slice": float(np.mean(labels == table[f"predicted:{name}"])),
            "best_threshold_on_dev": float(accuracies.max()),
        }
    record(workspace("afqmc_thresholds", fresh=True), figures)


if __name__ == "__main__":
    main()
