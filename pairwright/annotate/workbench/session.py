"""What the workbench asks of the server: checking and running the editor's template, and changing dev."""

import threading
from contextvars import copy_context
from typing import Any, ClassVar

from pydantic import BaseModel, NonNegativeInt

from pairwright.annotate.page.server import PageServer
from pairwright.annotate.workbench.results import Results, shown_verdict
from pairwright.core.errors import InputError, StoppedEarly
from pairwright.core.messages import message, translate
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.records import fields_of
from pairwright.core.run import Run, loop_of, stopped_by
from pairwright.core.text import Language
from pairwright.core.usage import Usage, money
from pairwright.llm_match.billing.scheduler import scheduler_of
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.dry_run import estimate_workload
from pairwright.matchers.loading import load
from pairwright.matchers.sides import read_pair
from pairwright.matchers.spec import Spec, parse_spec
from pairwright.prompt_search.trial_report import PRIVATE_OPTIONS, public_spec, write_trial_report
from pairwright.prompt_search.trials import PromptFile, Trials
from pairwright.prompt_search.trying import Turn
from pairwright.prompt_search.versions import Version
from pairwright.prompts.template import Template, TemplateError, read_source
from pairwright.storage.atomic import write_text

Reply = dict[str, Any]

_DRAFT = "draft.jinja"


class Request(BaseModel):
    """The body of every request."""

    language: Language = "en"
    template: str = ""
    spec: str = ""
    held_out: bool = False
    version: NonNegativeInt = 0
    """0 is the newest."""
    against: NonNegativeInt | None = None
    """0 is none. By default, the version before."""
    rows: NonNegativeInt = 50
    pair: str = ""
    label: int | str = 0
    wanted: bool = True
    text_a: str = ""
    text_b: str = ""


def serve_workbench(trials: Trials, llm: LlmMatcher, file: PromptFile, run: Run, port: int) -> Reply:
    with PageServer(port) as server:
        workbench = Workbench(trials, llm, file, run)
        server.serve_until_interrupted(workbench, "Ctrl-C ends this. Every edit and version is kept.")
        workbench.close()
    return write_trial_report(trials, workbench.usage) if trials.record.versions else {}


class Workbench:
    """One `Run` serves all its turns, so they share the budget and what is known of the provider's limits."""

    PACKAGE: ClassVar[str] = "pairwright.annotate.workbench"
    REQUEST: ClassVar[type[BaseModel]] = Request
    ROUTES: ClassVar[tuple[str, ...]] = (
        "open", "check", "run", "stop", "state", "prompt", "ask", "example", "label", "restore",
    )  # fmt: skip

    def __init__(self, trials: Trials, llm: LlmMatcher, file: PromptFile, run: Run) -> None:
        self._trials, self._given, self._file, self._shared = trials, llm, file, run
        self._spec = public_spec(llm.name)
        self._llms = {self._spec: llm}
        self._results, self._lock = Results(trials), threading.Lock()
        self._context = copy_context()  # It holds the command's claim on the folder.
        self._job: threading.Thread | None = None
        self._turn: Turn | None = None
        self._notice = ""
        self._currency: str | None = None
        self._scheduler, self._loop = scheduler_of(run), loop_of(run)
        self._draft = trials.folder / _DRAFT
        self._source = file.source
        if self._draft.is_file():  # The newer of the two is shown, and the other is kept.
            if file.path and file.path.stat().st_mtime > self._draft.stat().st_mtime:
                trials.keep_untried(read_source(self._draft))
            else:
                self._source = read_source(self._draft)

    @property
    def usage(self) -> Usage:
        return Usage(
            calls=self._scheduler.calls,
            spent=self._scheduler.paid if self._currency else None,
            currency=self._currency,
        )

    def answer(self, route: str, message: Request) -> Reply:
        with self._lock:
            return self._context.copy().run(getattr(self, f"_{route}"), message)

    def close(self) -> None:
        """Waits for the request and the calls in progress. No later request is answered."""
        self._lock.acquire()
        self._stop(Request())
        if self._job:
            self._job.join()

    @property
    def _is_busy(self) -> bool:
        return bool(self._job and self._job.is_alive())

    def _open(self, request: Request) -> Reply:
        return {
            "template": self._source,
            "spec": self._spec,
            "file": self._file.name,
            "dev": self._trials.dev.name,
        }

    def _check(self, request: Request) -> Reply:
        """Keeps the edit, whatever is wrong with it, and prices a run of it."""
        self._keep(request)
        try:
            if self._is_busy:
                Template(self._file.name, request.template)
                return {}
            with Run(budget=self._shared.budget) as run:
                return {
                    "price": self._price(request, run, held_out=False),
                    "held_out_price": self._price(request, run, held_out=True),
                }
        except InputError as error:
            return _fault(error)

    def _price(self, request: Request, run: Run, *, held_out: bool) -> Reply:
        turn = self._new_turn(request, run, held_out=held_out)
        estimate = estimate_workload(turn.workload(), run)
        self._currency = estimate.currency or self._currency
        cost = None if estimate.cost is None else money(estimate.cost, estimate.currency)
        return {"calls": estimate.calls, "cost": cost, "is_paid": turn.draft.matcher.capabilities.costs_money}

    def _keep(self, request: Request) -> None:
        self._spec = request.spec
        if request.template != self._source:
            write_text(self._draft, request.template)
            self._source = request.template

    def _llm(self, spec: str) -> LlmMatcher:
        """A page names no address and no file of examples. Those of the command hold for its own kind."""
        if spec not in self._llms:
            asked, given = parse_spec(spec), parse_spec(self._given.name)
            if private := [name for name in asked.options if name in PRIVATE_OPTIONS]:
                raise InputError(f"{private[0]}= can only be set in the command.")
            kept = PRIVATE_OPTIONS if asked.kind == given.kind else ("examples",)
            inherited = {name: value for name, value in given.options.items() if name in kept}
            if not isinstance(llm := load(str(Spec(asked.head, {**asked.options, **inherited}))), LlmMatcher):
                raise InputError(f"{asked.head} is no LLM.")
            self._llms[spec] = llm
        return self._llms[spec]

    def _new_turn(self, request: Request, run: Run, *, held_out: bool = False) -> Turn:
        template = Template(self._file.name, request.template)
        return Turn(self._trials, self._llm(request.spec), template, run, held_out=held_out)

    def _resume(self) -> None:
        """The user may have chosen a cheaper model, or the provider may be back."""
        if self._is_busy:
            raise InputError("Wait for the run to end, or stop it.")
        if not stopped_by(self._shared, "overbilled"):
            self._shared.stop = None
        self._notice = ""

    def _run(self, request: Request) -> Reply:
        self._keep(request)
        self._resume()
        try:
            turn = self._new_turn(request, self._shared, held_out=request.held_out)
        except InputError as error:
            return _fault(error)
        self._trials.write_prompt(self._file, request.template)
        if self._file.path:
            self._draft.unlink(missing_ok=True)
        if self._turn and self._turn.draft.version.spec != turn.draft.version.spec:
            self._turn.draft.matcher.release()
        self._turn = turn
        self._job = threading.Thread(target=self._context.copy().run, args=[self._take, turn], daemon=True)
        self._job.start()
        return {}

    def _take(self, turn: Turn) -> None:
        try:
            log.info(turn.take(watched=True)["sentence"])
        except (InputError, StoppedEarly, OSError) as error:
            self._notice = self._shared.stop.message if self._shared.stop else str(error)
        except Exception as error:
            self._notice = f"{type(error).__name__}: {error}"
            raise

    def _stop(self, request: Request) -> Reply:
        if self._is_busy:
            self._loop.submit(self._scheduler.stop("requested", message("trying.stopped"))).result()
        return {}

    def _state(self, request: Request) -> Reply:
        budget, running = (
            self._scheduler.budget,
            self._turn.draft.version if self._turn and self._is_busy else None,
        )
        left = None if budget.limit is None else money(max(budget.limit - budget.spent, 0), self._currency)
        return {
            "running": running and {"done": len(running.verdicts.keys() & self._trials.shown.keys())},
            "notice": translate(self._notice, request.language),
            "spent": money(budget.spent, self._currency) if budget.spent else None,
            "left": left,
            **self._results.view(request.version, request.against, request.rows, request.language, running),
        }

    def _prompt(self, request: Request) -> Reply:
        """As the version asks, or else as the editor's template would."""
        pair = self._trials.pair(request.pair) if request.pair else self._typed(request)
        if not request.version:
            return {"prompts": self._new_turn(request, self._shared).draft.matcher.render(pair)}
        version = self._trials.version(request.version)
        llm, template = self._llm(public_spec(version.spec)), Template(self._file.name, version.template)
        return {"prompts": self._trials.matcher(llm, template, version.examples).render(pair)}

    def _typed(self, request: Request) -> Pair:
        return read_pair(request.text_a, request.text_b, fields_of(self._trials.dev.pairs))

    def _ask(self, request: Request) -> Reply:
        self._resume()
        matcher, pair = self._new_turn(request, self._shared).draft.matcher, self._typed(request)
        scratch = Version(spec="", template="")
        scratch.add([""], scores := matcher.score([pair], run=self._shared))
        if scores.answered.all() and not (matcher.gives_reasons or scores.reasons):
            scratch.add_reasons([""], matcher.with_reasons().score([pair], run=self._shared))
        if not scratch.verdicts:
            raise StoppedEarly(translate(scores.errors[0], request.language))
        return shown_verdict(scratch.verdicts[""], request.language)

    def _example(self, request: Request) -> Reply:
        others = [key for key in self._trials.record.chosen if key != request.pair]
        self._trials.choose_examples([*others, request.pair] if request.wanted else others)
        return {}

    def _label(self, request: Request) -> Reply:
        self._trials.correct(request.pair, request.label)
        return {}

    def _restore(self, request: Request) -> Reply:
        self._trials.keep_untried(request.template)
        version = self._trials.restore(request.version, self._file)
        self._keep(Request(template=version.template, spec=public_spec(version.spec)))
        return self._open(request)


def _fault(error: InputError) -> Reply:
    return {"fault": {"text": str(error), "line": error.line if isinstance(error, TemplateError) else None}}
