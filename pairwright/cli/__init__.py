"""The command line. Each command imports `pairwright.api` only when it runs, so that `--help` is quick."""

import errno
import gc
import io
import logging
import signal
import sys
from typing import Annotated, NoReturn

import typer

from pairwright import __version__
from pairwright.cli import distilling, faq, linking, pairs, prompts, shipping
from pairwright.cli.flags import add_command
from pairwright.core.errors import InputError, Interrupted, StoppedEarly

app = typer.Typer(
    help="Decide whether two texts match: an LLM labels pairs, a small model learns, one report compares.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    distilling.demo, pairs.match, pairs.label, distilling.train, distilling.distill, distilling.restore,
    shipping.export, shipping.cascade, pairs.compare, pairs.audit, pairs.annotate, distilling.mine,
    faq.index, faq.search, faq.gaps, linking.link, linking.dedup, linking.cluster, shipping.serve,
):  # fmt: skip
    add_command(app, command)

prompts_app = typer.Typer(help="List, show, try and tune prompts.", no_args_is_help=True)
add_command(prompts_app, prompts.list_prompts, "list")
add_command(prompts_app, prompts.show)
add_command(prompts_app, prompts.try_prompt, "try")
add_command(prompts_app, prompts.tune)
app.add_typer(prompts_app, name="prompts")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pairwright {__version__}")
        raise typer.Exit


@app.callback()
def _own_flags(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


def main() -> None:
    log = logging.getLogger("pairwright")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console has Chinese.
    gc.set_threshold(100_000)  # A large table makes millions of objects, and none of them is in a cycle.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        app(prog_name="pairwright")
    except InputError as error:
        _exit(2, f"Error: {error}")
    except StoppedEarly as error:
        _exit(3, f"Stopped: {error} The same command resumes, and buys nothing twice.")
    except Interrupted:
        _exit(130, "Interrupted. The same command resumes, and buys nothing twice.")
    except OSError as error:
        _exit(3 if error.errno == errno.ENOSPC else 2, f"Error: {error}")


def _interrupt(*_: object) -> NoReturn:
    raise Interrupted


def _exit(code: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(code)
