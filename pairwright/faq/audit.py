"""`audit` for files of which some may hold labelled queries."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.text import canonical
from pairwright.faq.catalogue import read_catalogue
from pairwright.faq.queries import KeyFinder, holds_queries, labelled_rows, open_queries
from pairwright.tables.audit import EXAMPLES, FileAudit
from pairwright.tables.columns import Columns
from pairwright.tables.listing import Listing
from pairwright.tables.reader import PairFile, Source

_NO_ANSWER = ""


class _Catalogue(NamedTuple):
    finder: KeyFinder
    keys: set[str]
    texts: set[str]


def audit_files(sources: Sequence[Source], faq: Source | None, columns: Columns | None) -> dict[str, Any]:
    of_queries = [holds_queries(source, columns, prefer_pairs=faq is None) for source in sources]
    if faq is not None and not any(of_queries):
        raise InputError("--catalogue is for labelled queries, and no file has a text column and a match.")
    catalogue = None if faq is None else _read(Listing(faq, columns, second=True))
    findings, audits = [], []
    for index, source in enumerate(sources):
        if of_queries[index]:
            audit, found = _audit_queries(open_queries(source, columns), catalogue)
            audits.append({"texts": audit})
        else:
            file = PairFile(source, columns, main=index == 0)
            if file.roles.label is None and (advice := file.unnamed_labels()):
                log.info(f"{file.name}: no label column is found. {advice}")
            audits.append({"pairs": FileAudit(file.name, file.with_labels(), file.scale)})
            found = audits[-1]["pairs"].findings()
            if any(of_queries):  # A query leaks if it is either text of a pair.
                texts = ((n, Pair(t, t)) for n, p in file.with_labels() for t in (p.text_a, p.text_b))
                audits[-1]["texts"] = FileAudit(file.name, dict.fromkeys(texts))
        findings.append(found)
    leakage = []
    for first, second in combinations(audits, 2):
        unit = "pairs" if "pairs" in first and "pairs" in second else "texts"
        leakage.append(first[unit].shared_with(second[unit]))
    return {"files": findings, "leakage": leakage}


def _read(file: Listing) -> _Catalogue:
    documents = read_catalogue(file, with_names=True)
    keys, texts = {each.key for each in documents}, {canonical(each.text) for each in documents}
    return _Catalogue(KeyFinder(documents, file.roles.id), keys, texts)


def _audit_queries(file: Listing, catalogue: _Catalogue | None) -> tuple[FileAudit, dict[str, Any]]:
    """A query counts as its text paired with itself, and its key as the class."""
    rows = [(int(file.numbered[row.at][0]), row) for row in labelled_rows(file)]
    keys = [(catalogue.finder.find(row.answer) if catalogue else None) or row.answer for _, row in rows]
    pairs = ((n, Pair(row.text, row.text, key)) for (n, row), key in zip(rows, keys, strict=True))
    found = (audit := FileAudit(file.name, pairs)).findings()
    found["no_answer"] = found["classes"].pop(_NO_ANSWER, 0)
    found |= {"rows": len(file.rows), "unlabelled": len(file.rows) - len(rows)}
    if catalogue:
        faults = {
            "unknown": [n for n, row in rows if row.answer and not catalogue.finder.find(row.answer)],
            "in_catalogue": [n for n, row in rows if canonical(row.text) in catalogue.texts],
        }
        for name, numbers in faults.items():
            found |= {name: len(numbers), f"{name}_examples": [[n] for n in numbers[:EXAMPLES]]}
        found["keys_without_a_query"] = len(catalogue.keys - set(keys))
    return audit, found
