"""The baselines that need no training, on three pairs of hospital names. The last pair is no match."""

from benchmarks.harness import arguments
from pairwright import load

PAIRS = [
    ("内蒙古锡林郭勒盟多伦县县医院", "多伦县医院"),
    ("绵阳市四零四医院", "四川绵阳404医院"),
    ("邓州市人民医院", "南召县人民医院"),
]


def main() -> None:
    arguments(__doc__).parse_args()
    for kind in ("levenshtein", "jaccard", "vsm", "simhash"):
        print(kind, *(f"{score:.3f}" for score in load(kind).score(PAIRS).scores))


if __name__ == "__main__":
    main()
