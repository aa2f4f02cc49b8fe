"""What helps a student of a weak teacher: its probabilities, and gold pairs. On Quora's dev set."""

from dataclasses import replace
from statistics import mean

from benchmarks.harness import arguments, record, sample, workspace
from pairwright import Pair, load
from pairwright.core.metrics import validation_metric
from pairwright.matchers.scoring import as_labelled

TEACHER = "local:google/flan-t5-small"
STUDENT = "cross:cross-encoder/ms-marco-MiniLM-L6-v2,epochs=1"
POOL, GOLD, JUDGED = 1500, 200, 1000


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    folder = workspace("noisy_teacher", fresh=False)

    def pairs(name: str, count: int) -> list[Pair]:
        rows = sample(given.data.file(f"quora/{name}.jsonl.gz"), count)
        return [Pair(row["text_a"], row["text_b"], float(row["label"])) for row in rows]

    train, judged = pairs("train_part", POOL + GOLD), pairs("dev", JUDGED)
    pool, gold, teacher = train[:POOL], train[POOL:], load(TEACHER)
    raw = as_labelled(teacher, pool, teacher.score(pool))
    soft = as_labelled(teacher.calibrate(gold), pool, teacher.score(pool))
    hard = [replace(pair, label=float(pair.hard_label)) for pair in soft]
    ways = {
        "yes or no, calibrated": hard,
        "probabilities, calibrated": soft,
        "and the gold pairs once": soft + gold,
        "and the gold pairs three times": soft + gold * 3,
    }
    figures = {
        f"teacher {state}": {
            "accuracy": mean(a.hard_label == b.label for a, b in zip(labelled, pool, strict=True)),
            "matches": mean(pair.hard_label for pair in labelled),
        }
        for state, labelled in {"as it comes": raw, "calibrated": soft}.items()
    }
    for name, labelled in ways.items():
        # With one epoch there is no checkpoint to choose, and AUC needs no threshold, so dev plays no part.
        students = (load(STUDENT, seed=seed).fit(labelled, dev=gold[:20]) for seed in range(given.seeds))
        each = [validation_metric(judged, student.score(judged), "auc") for student in students]
        figures[name] = {"auc": mean(each), "each": each}
    record(folder, figures)


if __name__ == "__main__":
    main()
