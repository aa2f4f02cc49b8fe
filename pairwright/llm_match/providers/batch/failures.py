"""Telling one request's failure in batch jobs from every request's, by how the others fare."""

from collections import Counter
from collections.abc import Sequence

from pairwright.llm_match.providers.batch.results import FailedRequest, Harvest, is_probe
from pairwright.llm_match.providers.failures import Action, CallFailed

_STRIKES = 3
_STRIKES_FOR_A_REFUSAL = 2


class Failures:
    """A round that resubmits failed requests may carry a probe, so that there is another request."""

    def __init__(self) -> None:
        self.unresolved: set[bytes] = set()
        """The keys whose requests have failed."""
        self.last: CallFailed | None = None
        self._strikes: Counter[tuple[bytes, object]] = Counter()

    def review(self, harvests: Sequence[Harvest]) -> list[FailedRequest]:
        """The requests of this round that fail alone. None is given up while others still recover."""
        recovered = self.unresolved.intersection(key for harvest in harvests for key in harvest.recorded)
        self.unresolved -= recovered
        others_answered = any(harvest.answered for harvest in harvests)
        guilty = []
        for request in (request for harvest in harvests for request in harvest.failed):
            self.last = failure = request.failure
            if is_probe(request.keys):
                continue
            self.unresolved.update(request.keys)
            strike = (request.keys[0], failure.kind)
            self._strikes[strike] += others_answered
            most = _STRIKES_FOR_A_REFUSAL if failure.refused else _STRIKES
            if others_answered and not recovered and self._strikes[strike] >= most:
                guilty.append(request)
        return guilty

    @staticmethod
    def refusal_of_all(harvests: Sequence[Harvest]) -> CallFailed | None:
        """The probe's error, if it tells of a bad key or arrears and nothing else was answered."""
        probes = (each.failure for harvest in harvests for each in harvest.failed if is_probe(each.keys))
        stop = next((failure for failure in probes if failure.action is Action.STOP), None)
        return None if any(harvest.answered for harvest in harvests) else stop
