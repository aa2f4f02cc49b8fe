"""How fast calls may go to one model: the stated limits, a gradual ramp, and slowing down after a 429."""

import math
from collections import deque
from dataclasses import dataclass

_WINDOW_GROWTH = 0.5
_SHARE_OF_THE_TIMEOUT = 1 / 3
_SHORTEST_HOLD, _LONGEST_HOLD = 16, 512

_CATCH_UP_SECONDS = 0.02
_HEADROOM = 0.99
_WIDEST_WINDOW_BEFORE_AN_ANSWER = 4
_TOLERATED_THROTTLING = 0.05
_SLOWEST_RATE = 0.2


@dataclass(frozen=True)
class RoundTrip:
    seconds: float
    load: int
    """The calls at the server when this one was sent, itself included."""


class ServerQueue:
    """Keeps the window so narrow that a call waits in a server's queue for only a part of its time-out.

    Ollama answers one call at a time, and never sends a 429.
    """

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


@dataclass(frozen=True)
class Limits:
    concurrency: int
    rpm: float | None
    tpm: float | None
    patience: float
    """Seconds without any answer after which the provider counts as down."""


class RateLimiter:
    """It only calculates: the caller supplies the time and does the waiting.

    The first call goes alone. Each answer then widens the window of calls in flight, by half
    of itself every round trip, until they wait in the server's queue. From the first 429, sends are also
    spaced evenly. That rate is reviewed every second: it falls to what the provider accepted, and rises
    slowly while nearly all is accepted.
    Calls are spaced rather than sent in bursts because providers enforce a minute's limit by the second.
    """

    def __init__(self, limits: Limits, timeout: float) -> None:
        self.limits = limits
        self.window = 1.0
        self.rate: float | None = None
        self.answered = 0
        self.failing_since: float | None = None
        self.paused_until = 0.0
        self.tokens_per_byte = 0.34
        self._queue = ServerQueue(timeout)
        self._next_send = 0.0
        self._recent_sends: deque[float] = deque(maxlen=256)
        self._review_start = 0.0
        self._sent = self._throttled = 0
        self._step = 0.01

    def delay(self, now: float) -> float:
        """Seconds until the next call may go."""
        return max(self._next_send, self.paused_until) - now

    def on_send(self, now: float, prompt_bytes: int, most_output: int) -> None:
        self._review(now)
        self._sent += 1
        self._recent_sends.append(now)
        rpm, tpm = self.limits.rpm or math.inf, self.limits.tpm or math.inf
        tokens = prompt_bytes * self.tokens_per_byte + most_output
        gap = max(60 / rpm / _HEADROOM, 60 * tokens / tpm / _HEADROOM, 1 / (self.rate or math.inf))
        self._next_send = max(self._next_send, now - _CATCH_UP_SECONDS) + gap

    def on_answer(self, prompt_bytes: int, input_tokens: int | None, trip: RoundTrip) -> None:
        self.answered += 1
        self.failing_since = None
        self.window = min(self._queue.window_after_answer(self.window, trip), self.limits.concurrency)
        if input_tokens:
            self.tokens_per_byte += (input_tokens / prompt_bytes - self.tokens_per_byte) / min(
                self.answered, 20
            )

    def on_queue_timeout(self, load: int, answered_meanwhile: int) -> None:
        if self.answered:  # Before any answer, the server may still be loading its model.
            self.window = self._queue.window_after_timeout(self.window, load, answered_meanwhile)

    def on_failure(self, now: float, *, throttled: bool, retry_after: float | None) -> None:
        self.failing_since = self.failing_since or now
        self.paused_until = max(self.paused_until, now + (retry_after or 0))
        if not self.answered:  # One row that always fails must not block the rest.
            self.window = min(self.window + 1, _WIDEST_WINDOW_BEFORE_AN_ANSWER, self.limits.concurrency)
        if not throttled:
            return
        if self.rate is None:
            sends = [moment for moment in self._recent_sends if moment > now - 1] or [now - 1]
            self.rate = max(len(sends) / max(now - sends[0], 0.01), 1.0)
            self._review_start, self._sent = now, 0
        self._throttled += 1

    def _review(self, now: float) -> None:
        elapsed = now - self._review_start
        overwhelmed = self._throttled >= max(10, self._sent / 4)
        if self.rate is None or not self._sent or (elapsed < 1 and not overwhelmed):
            return
        share = self._throttled / self._sent
        sending = self._sent / max(elapsed, 0.01)
        if share > _TOLERATED_THROTTLING:
            accepted = min(sending, self.rate) * (1 - share)
            self.rate = max(accepted, self.rate / 2, _SLOWEST_RATE)
            self.window = max(self.window * (1 - min(share, 0.5) / 2), 1)
            self._step = 0.01
        elif sending > self.rate / 2:  # A rate that was not tried has proved nothing.
            self._step = 0.005 if self._throttled else min(2 * self._step, 0.5)
            self.rate = self.rate * (1 + self._step) + (0 if self._throttled else _SLOWEST_RATE / 2)
        self._review_start, self._sent, self._throttled = now, 0, 0
