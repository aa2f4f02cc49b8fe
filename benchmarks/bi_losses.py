"""Which loss a bi-encoder should use by default. Only training and dev pairs are read. A rerun resumes."""

import json
import random
from statistics import mean

from sklearn.metrics import roc_auc_score

from benchmarks.harness import arguments, read_pairs, record, workspace
from pairwright import load
from pairwright.tables.splits import without

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The model, the training file and the dev file. AFQMC's dev is its reported set, so train lends a slice.
SETS = {
    "afqmc": (MULTILINGUAL, "train", "train"),
    "lcqmc": (MULTILINGUAL, "train", "dev"),
    "quora": ("sentence-transformers/all-MiniLM-L6-v2", "train_part", "dev"),
}
RECIPES = {
    "untrained": "epochs=0",
    "cosent": "epochs=1,loss=cosent",
    "cosine": "epochs=1,loss=cosine",
    "triplet": "epochs=1,loss=triplet",
    "hard triplet": "epochs=1,loss=triplet,hard_negatives=true",
    "inbatch": "epochs=1,loss=inbatch",
}


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--pairs", type=int, default=1500)
    parser.add_argument("--dev-pairs", type=int, default=1000)
    given = parser.parse_args()
    folder, figures = workspace("bi_losses", fresh=False), {recipe: {} for recipe in RECIPES}
    for name, (model, *files) in SETS.items():
        train, dev = (read_pairs(given.data.file(f"{name}/{file}.jsonl.gz")) for file in files)
        dev = random.Random(0).sample(dev, given.dev_pairs)
        train = without(random.Random(1).sample(train, 2 * given.pairs), dev)[: given.pairs]
        for recipe, options in RECIPES.items():
            done = folder / f"{name} {recipe} {given.pairs} {given.dev_pairs}.json"
            if not done.exists():
                # One epoch leaves no checkpoint to choose, and AUC needs no threshold.
                scores = load(f"bi:{model},{options}").fit(train, dev=dev[:32]).score(dev).scores
                done.write_text(json.dumps(roc_auc_score([pair.label for pair in dev], scores)))
            figures[recipe][name] = json.loads(done.read_text())
    record(folder, {recipe: aucs | {"mean": mean(aucs.values())} for recipe, aucs in figures.items()})


if __name__ == "__main__":
    main()
