"""`cluster` on BANKING77's test set, beside k-means that is told the number of intents."""

from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.harness import arguments, read_jsonl, record, workspace
from pairwright import api, load

RETRIEVER = "bi:sentence-transformers/all-MiniLM-L12-v2"


def main() -> None:
    given, folder = arguments(__doc__, data=True).parse_args(), workspace("topics", fresh=True)
    count = api.cluster(
        given.data.file("banking77/test.csv"), retriever=RETRIEVER, output=folder / "out.jsonl"
    )
    rows = read_jsonl(folder / "out.jsonl")
    intents, vectors = [row["intent"] for row in rows], load(RETRIEVER).embed([row["text"] for row in rows])
    told = KMeans(len(set(intents)), n_init=10, random_state=0).fit_predict(vectors)
    figures = {
        "clusters": count,
        "nmi": normalized_mutual_info_score(intents, [row["cluster"] for row in rows]),
        "nmi_of_k_means": normalized_mutual_info_score(intents, told),
    }
    record(folder, figures)


if __name__ == "__main__":
    main()
