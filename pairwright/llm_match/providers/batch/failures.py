"""Decides whether a failure in a batch job affects one request or all, from the other requests' results."""

from collections import Counter
from collections.abc import Sequence

from pairwright.llm_match.failures import Action, CallFailed
from pairwright.llm_match.providers.batch.results import FailedRequest, JobResults, is_probe

_MOST_FAILURES = 3
_MOST_REFUSALS = 2


class FailureHistory:
    """A round that resubmits failed requests may carry a probe, so that there is another request."""

    def __init__(self) -> None:
        self.unresolved: set[bytes] = set()
        """The keys whose requests have failed."""
        self.last: CallFailed | None = None
        self.rejected: list[FailedRequest] = []
        """Requests that the provider named when it rejected a whole job."""
        self._counts: Counter[tuple[bytes, object]] = Counter()

    def review(self, round_results: Sequence[JobResults]) -> list[FailedRequest]:
        """The requests of this round that fail alone. None is given up while others still recover."""
        recovered = self.unresolved.intersection(key for outcome in round_results for key in outcome.recorded)
        self.unresolved -= recovered
        others_answered = any(outcome.answered for outcome in round_results)
        failing_alone = []
        for request in (request for outcome in round_results for request in outcome.failed):
            self.last = failure = request.failure
            if is_probe(request.keys):
                continue
            self.unresolved.update(request.keys)
            counted_as = (request.keys[0], failure.kind)
            self._counts[counted_as] += others_answered
            most = _MOST_REFUSALS if failure.refused else _MOST_FAILURES
            if others_answered and not recovered and self._counts[counted_as] >= most:
                failing_alone.append(request)
        return failing_alone

    @staticmethod
    def refusal_of_all(round_results: Sequence[JobResults]) -> CallFailed | None:
        """The probe's error, if it shows a bad key or an unpaid bill and nothing else was answered."""
        probes = (each.failure for outcome in round_results for each in outcome.failed if is_probe(each.keys))
        stop = next((failure for failure in probes if failure.action is Action.STOP), None)
        return None if any(outcome.answered for outcome in round_results) else stop
