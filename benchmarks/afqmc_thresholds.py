"""How much of a gap to the published table the threshold can explain, for the rows that `afqmc` has run."""

import numpy as np
from pyarrow import parquet

from benchmarks.harness import OUT, arguments, record, workspace
from pairwright.matchers.calibration import best_threshold


def main() -> None:
    arguments(__doc__).parse_args()
    figures = {}
    for path in sorted(OUT.glob("afqmc/*/report/predictions.parquet")):
        table = parquet.read_table(path).to_pydict()
        # The row's own matcher comes before the baselines.
        name = next(column for column in table if column.startswith("score:")).removeprefix("score:")
        labels, scores = np.array(table["label"]), np.array(table[f"score:{name}"])
        best = scores >= best_threshold(labels == 1, scores, "accuracy")
        figures[path.parents[1].name] = {
            "threshold_from_the_slice": float(np.mean(labels == table[f"predicted:{name}"])),
            "best_threshold_on_dev": float(np.mean(labels == best)),
        }
    record(workspace("afqmc_thresholds", fresh=True), figures)


if __name__ == "__main__":
    main()
