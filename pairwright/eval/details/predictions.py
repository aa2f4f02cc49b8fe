"""`predictions.parquet`: a row for each test pair, with every matcher's score and answer."""

import io
from typing import Any

from pairwright.eval.details.mistakes import Details
from pairwright.storage.migrations import VERSIONS


def predictions_file(details: Details) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def array(values: list[Any]) -> Any:
        """A column of mixed types, or of objects, becomes text."""
        try:
            if not pa.types.is_nested((typed := pa.array(values)).type):
                return typed
        except (pa.ArrowException, OverflowError):
            pass
        return pa.array([None if value is None else str(value) for value in values])

    test = details.test
    soft = details.truth.grades is not None
    columns: dict[str, list[Any]] = {
        "text_a": [pair.text_a for pair in test],
        "text_b": [pair.text_b for pair in test],
        "label": [pair.label if soft else pair.hard_label for pair in test],
    }
    for name in {name: None for pair in test for name in pair.fields if name not in columns}:
        if (cells := [pair.fields.get(name) for pair in test]) not in (columns["text_a"], columns["text_b"]):
            columns[name] = cells
    arrays = {name: array(values) for name, values in columns.items()}
    for result in details.results:
        runs = {f"{result.name},seed={each.seed}": each.scores for each in result.seeds}
        for name, scores in (runs or {result.name: result.scores}).items():
            arrays[f"score:{name}"] = pa.array(scores.scores, mask=~scores.answered)
            arrays[f"predicted:{name}"] = array(scores.predicted)
            if not scores.answered.all():
                arrays[f"error:{name}"] = array(scores.errors)
    content = io.BytesIO()
    pq.write_table(
        pa.table(arrays, metadata={"format_version": str(VERSIONS["predictions.parquet"])}), content
    )
    return content.getvalue()
