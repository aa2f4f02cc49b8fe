from typing import Annotated

from typer import Argument, Option

from pairwright.cli import options
from pairwright.cli.spending import run_or_estimate
from pairwright.core.errors import InputError


def label(
    spec: options.Spec,
    pairs: Annotated[str, Argument(metavar="PAIRS", help="A file of pairs.")],
    output: options.MaybeFile = None,
    explain: options.Explain = False,
    budget: options.Budget = None,
    dry_run: options.DryRun = False,
    retry_failed: options.RetryFailed = False,
    retry_bare: Annotated[
        bool, Option("--retry-bare", help="Buy again the stored answers that have no log-probabilities.")
    ] = False,
    ray: options.Ray = None,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    label: options.Label = None,
    group: options.Group = None,
    fields: options.Fields = None,
    tables: options.Tables = None,
    id: options.Id = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Add score, predicted and error to every row of a file."""
    from pairwright import api

    columns = options.columns(text_a, text_b, label, group, encoding, header, id, fields, tables)
    retries = {"retry_failed": retry_failed, "retry_bare": retry_bare}
    done = run_or_estimate(
        dry_run,
        api.label,
        spec,
        pairs,
        output=output,
        explain=explain,
        budget=budget,
        ray=ray,
        columns=columns,
        **retries,
    )
    assert isinstance(done, api.Labelled)
    if done.failed == done.rows:
        advice = " --retry-failed asks the model again." if done.usage.calls or done.usage.reused else ""
        raise InputError(f"No row got a label. See the column 'error' in {output}.{advice}")
