"""Splink on the linkage benchmark's tables, by the steps of its tutorial. It prints its figures as JSON.

It runs in an environment of its own, with `pip install "splink>=5,<6" pandas pyarrow`,
and imports nothing of pairwright.
"""

import inspect
import json
import logging
import resource
import sys
import time
from itertools import combinations
from pathlib import Path

import pandas as pd
import splink
import splink.comparison_level_library as cll
import splink.comparison_library as cl
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

_MOST_SECONDS_FOR_MORE = 60


def trained(tables, comparisons, blocking, certain, em_rules):
    link_type = "link_only" if len(tables) > 1 else "dedupe_only"
    settings = SettingsCreator(
        link_type, comparisons, blocking_rules_to_generate_predictions=blocking, unique_id_column_name="id"
    )
    linker = Linker(list(map(DuckDBAPI().register, tables)), settings)
    linker.training.estimate_probability_two_random_records_match(certain, recall=0.7)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    for rule in em_rules:
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    return linker


def abt_buy(tables):
    for table in tables:
        words = table["name"].str.split()
        codes = (table["name"] + " " + table["description"].fillna("")).str.replace(r"[-/]", "", regex=True)
        table["brand"], table["words"] = words.str[0], words
        table["model"] = codes.str.extract(r"\b((?=\w*\d)(?=\w*[a-z])\w{5,})\b")[0]
        table["price"] = table["price"].astype(float)
    price = [cll.NullLevel("price"), cll.PercentageDifferenceLevel("price", 0.3), cll.ElseLevel()]
    comparisons = [
        cl.ExactMatch("brand").configure(term_frequency_adjustments=True),
        cl.JaroWinklerAtThresholds("model", [0.95, 0.88]),
        cl.ArrayIntersectAtSizes("words", [6, 4, 3, 2]),
        cl.CustomComparison(price, "price"),
    ]
    rules = [block_on("brand"), block_on("model")]
    return trained(tables, comparisons, rules, [block_on("brand", "model")], rules)


def chicago_sites(tables):
    (table,) = tables
    for name in ("name", "address"):
        table[name] = table[name].str.lower().str.replace(r"\W+", " ", regex=True).str.strip()
    comparisons = [
        cl.JaroWinklerAtThresholds("name", [0.92, 0.8, 0.7]),
        cl.JaroWinklerAtThresholds("address", [0.95, 0.88]),
        cl.ExactMatch("zip").configure(term_frequency_adjustments=True),
        cl.LevenshteinAtThresholds("phone", 1).configure(term_frequency_adjustments=True),
    ]
    rules = [block_on("phone"), block_on("substr(address, 1, 6)"), block_on("substr(name, 1, 10)")]
    return trained(tables, comparisons, rules, [block_on("phone", "address")], rules[:2])


def generated(tables):
    comparisons = [
        cl.NameComparison("first_name"),
        cl.NameComparison("surname"),
        cl.LevenshteinAtThresholds("street", [2, 5]),
        cl.LevenshteinAtThresholds("city", 1).configure(term_frequency_adjustments=True),
        cl.DateOfBirthComparison("born", input_is_string=True),
        cl.LevenshteinAtThresholds("phone", 1),
    ]
    rules = [block_on("phone"), block_on("born"), block_on("street"), block_on("first_name", "surname")]
    return trained(tables, comparisons, rules, [block_on("first_name", "born", "city")], rules[:2])


def found_pairs(linker, tables: int, threshold: float) -> set[tuple[str, str]]:
    """For two tables, each left row's best. For one, the pairs within Splink's clusters."""
    predicted = linker.inference.predict(threshold_match_probability=threshold)
    if tables == 2:
        rows = (
            predicted.as_pandas_dataframe().sort_values("match_weight").drop_duplicates("id_l", keep="last")
        )
        return set(zip(rows["id_l"], rows["id_r"], strict=True))
    rows = linker.clustering.cluster_pairwise_predictions_at_threshold(predicted, threshold)
    return within(rows.as_pandas_dataframe(), "cluster_id")


def within(rows, column: str) -> set[tuple[str, str]]:
    return {pair for _, ids in rows.groupby(column)["id"] for pair in combinations(sorted(ids), 2)}


def main() -> None:
    name, truth_file, *files = sys.argv[1:]
    logging.disable(logging.WARNING)
    started, setup = (
        time.perf_counter(),
        {each.__name__: each for each in (abt_buy, chicago_sites, generated)},
    )
    linker = setup[name]([pd.read_csv(Path(file), dtype=str) for file in files])
    found = {0.95: found_pairs(linker, len(files), 0.95)}  # The tutorial's threshold.
    seconds, megabytes = (
        time.perf_counter() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    )
    others = (0.1, 0.5, 0.99) if seconds < _MOST_SECONDS_FOR_MORE else ()
    found |= {threshold: found_pairs(linker, len(files), threshold) for threshold in others}
    truth = pd.read_csv(truth_file, dtype=str)
    true = within(truth, "intent") if len(files) == 1 else set(zip(truth["id_a"], truth["id_b"], strict=True))
    lines = sum(len(inspect.getsourcelines(each)[0]) - 1 for each in (setup[name], trained))
    f1 = {threshold: 2 * len(pairs & true) / (len(pairs) + len(true)) for threshold, pairs in found.items()}
    print(
        json.dumps(
            {
                "f1_by_threshold": f1,
                "seconds": seconds,
                "megabytes": megabytes,
                "version": splink.__version__,
                "lines_of_set_up": lines,
            }
        )
    )


if __name__ == "__main__":
    main()
