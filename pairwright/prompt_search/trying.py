"""One turn of `prompts try`, from the command or from the page."""

from pairwright.core.run import Run
from pairwright.eval.pages import Report
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.dry_run import Workload, end_dry_run
from pairwright.matchers.tally import check_answered
from pairwright.prompt_search.trial_report import write_trial_report
from pairwright.prompt_search.trials import Trials
from pairwright.prompts.template import Template


class Turn:
    """Making one sends nothing, and raises `InputError` for a fault in the template or the model."""

    def __init__(
        self, trials: Trials, llm: LlmMatcher, template: Template, run: Run, *, held_out: bool
    ) -> None:
        self._trials, self._run = trials, run
        self.draft = trials.draft(llm, template, run)
        held_out = held_out and bool(trials.held_out)
        self._tested = (
            [self.draft, *filter(None, [trials.first_with_spec(self.draft, llm, run)])] if held_out else []
        )

    def workload(self) -> Workload:
        yield from self._trials.workload(self.draft)
        for each in self._tested:
            yield each.matcher, list(self._trials.held_out.values())

    def take(self, *, watched: bool = False) -> Report:
        """Ask, save the version as a matcher, and write the report, also if the run had to stop."""
        trials, run, version = self._trials, self._run, self.draft.version
        end_dry_run(run, self.workload, "Fewer pairs may need a reason.")
        usage = trials.ask(self.draft, run, watched=watched)
        if not version.verdicts:
            run.raise_if_stopped()
        usage = sum((trials.ask_held_out(each, run) for each in self._tested), usage)
        trials.save_matcher(self.draft)
        report = write_trial_report(trials, usage)
        run.raise_if_stopped()
        check_answered(self.draft.matcher, version.scores(trials.shown))
        return report
