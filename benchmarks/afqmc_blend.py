"""What a blend of two students of `afqmc` would reach, weighted on the held-out slice as `auto` weights."""

from pathlib import Path

import numpy as np
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score, roc_curve

from benchmarks.afqmc import splits_of
from benchmarks.harness import arguments, record, workspace
from pairwright import load
from pairwright.ensembles.stacking import Stacker, logits_of


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("students", type=Path, nargs="+", help="folders that `afqmc` trained")
    given = parser.parse_args()
    folder, (_, held_out, dev) = workspace("afqmc_blend", fresh=True), splits_of(given.data)
    students = [load(student) for student in given.students]
    on_slice, on_dev = (
        [logits_of(each, each.score(pairs)) for each in students] for pairs in (held_out, dev)
    )
    slice_labels, labels = (np.array([pair.hard_label for pair in pairs]) for pairs in (held_out, dev))
    stacker = Stacker.fit(on_slice, slice_labels)
    false_rate, true_rate, thresholds = roc_curve(slice_labels, stacker(on_slice)[:, 1])
    gains = slice_labels.mean() * true_rate - (1 - slice_labels.mean()) * false_rate
    scores = stacker(on_dev)[:, 1]
    predicted = scores >= thresholds[gains.argmax()]
    figures = {
        "accuracy": accuracy_score(labels, predicted),
        "weighted_f1": f1_score(labels, predicted, average="weighted"),
        "auc": roc_auc_score(labels, scores),
    }
    record(folder, figures)


if __name__ == "__main__":
    main()
