"""How many calls a server that queues them can hold. Ollama answers one at a time, and never sends a 429."""

import math
from dataclasses import dataclass

_WINDOW_GROWTH = 0.5
_SHARE_OF_THE_TIMEOUT = 1 / 3
_SHORTEST_HOLD, _LONGEST_HOLD = 16, 512


@dataclass(frozen=True)
class RoundTrip:
    seconds: float
    load: int
    """The calls at the server when this one was sent, itself included."""


class ServerQueue:
    """Keeps the window so narrow that a call waits in the queue for only a part of its time-out."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._seconds_alone: float | None = None
        # After a time-out, the window stays under the load that caused it for `_hold` answers.
        self._ceiling = math.inf
        self._hold = 0
        self._answers_since_timeout = 0

    def window_after_answer(self, window: float, trip: RoundTrip) -> float:
        alone = self._seconds_alone or trip.seconds
        self._seconds_alone = (alone + trip.seconds) / 2 if trip.load == 1 else alone
        self._answers_since_timeout += 1
        if self._answers_since_timeout > self._hold:
            self._ceiling = math.inf
        allowed = self._seconds_alone + (self._timeout - self._seconds_alone) * _SHARE_OF_THE_TIMEOUT
        if trip.seconds > allowed:
            return max(window - _WINDOW_GROWTH, 1)
        # If calls are answered one by one, the time grows with the load. One call more tests whether it does.
        queue_is_full = (window - 1) * trip.seconds >= trip.load * allowed
        return window if queue_is_full else min(window + _WINDOW_GROWTH, self._ceiling)

    def window_after_timeout(self, window: float, load: int, answered_meanwhile: int) -> float:
        """The calls that were answered while this one waited show what the server does in one time-out."""
        if load == 1:
            return window
        if self._answers_since_timeout:
            self._hold = min(max(2 * self._hold, _SHORTEST_HOLD), _LONGEST_HOLD)
        self._ceiling, self._answers_since_timeout = min(self._ceiling, load - 1), 0
        return max(min(window, self._ceiling, answered_meanwhile * _SHARE_OF_THE_TIMEOUT), 1)
