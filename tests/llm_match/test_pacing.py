"""The rate limiter against a simulated provider, on a simulated clock."""

import heapq
import random

import pytest

from pairwright.llm_match.billing.rate_limiter import Limits, RateLimiter, RoundTrip


def simulate(limits, allowed, seconds, latency=0.5):
    """When calls were accepted, and when throttled. `allowed(now)` is the provider's calls a second."""
    limiter, replies, accepted, throttled = RateLimiter(limits, 60), [], [], []
    now, step, allowance = 1.0, 0.001, allowed(0)
    while now < seconds:
        allowance = min(allowed(now), allowance + step * allowed(now))
        while replies and replies[0][0] <= now:
            if heapq.heappop(replies)[1]:
                limiter.on_answer(400, 100, RoundTrip(latency, len(replies) + 1))
            else:
                limiter.on_failure(now, throttled=True, retry_after=None)
        while len(replies) < int(limiter.window) and limiter.delay(now) <= 0:
            limiter.on_send(now, 400, 10)
            admitted = allowance >= 1
            allowance -= admitted
            (accepted if admitted else throttled).append(now)
            heapq.heappush(replies, (now + (latency if admitted else 0.01), admitted))
        now += step
    return accepted, throttled


def rate(moments, start, end):
    return sum(start <= moment < end for moment in moments) / (end - start)


@pytest.mark.parametrize("limit", [10, 30, 100])
def test_an_unstated_limit_is_found_and_held(limit):
    accepted, throttled = simulate(Limits(256, None, None, 120), lambda now: limit, 80)
    assert rate(accepted, 11, 80) >= 0.95 * limit
    assert rate(throttled, 11, 80) <= 0.05 * limit


@pytest.mark.parametrize("limits", [Limits(64, 1200, None, 120), Limits(64, None, 20 * 60 * 110, 120)])
def test_a_stated_limit_is_used_and_never_passed(limits):
    accepted, throttled = simulate(limits, lambda now: 20, 40)
    assert 19 <= rate(accepted, 10, 40) <= 20
    assert not throttled


def test_a_minute_of_refusals_is_met_with_few_calls_and_then_forgotten():
    accepted, throttled = simulate(Limits(64, None, None, 120), lambda now: 0 if 20 < now < 80 else 50, 150)
    assert rate(throttled, 30, 80) < 2
    assert rate(accepted, 120, 150) >= 45


def simulate_queue(slots, seconds_of, calls):
    """The time-outs and the seconds that these calls take, at a server that queues what it cannot start."""
    limiter, free_at, replies = RateLimiter(Limits(64, None, None, 120), 60), [0.0] * slots, []
    now, timeouts = 0.0, 0
    while limiter.answered < calls:
        while len(replies) < int(limiter.window):
            start = max(now, heapq.heappop(free_at))
            end = min(start + seconds_of(limiter.answered), now + 60)
            heapq.heappush(free_at, max(start, end))  # The server drops a call that is given up.
            heapq.heappush(replies, (end, now, len(replies) + 1, limiter.answered))
        now, sent, load, answered_before = heapq.heappop(replies)
        if now < sent + 60:
            limiter.on_answer(400, 100, RoundTrip(now - sent, load))
        else:
            timeouts += 1
            limiter.on_queue_timeout(load, limiter.answered - answered_before)
    return timeouts, now


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("seconds", [0.5, 2, 8, 15, 25])
def test_a_server_that_queues_is_kept_busy_and_no_call_times_out(slots, seconds):
    timeouts, taken = simulate_queue(slots, lambda answered: seconds, 600)
    assert timeouts == 0
    assert taken <= 1.1 * 600 * seconds / slots


def test_a_server_that_has_time_for_one_call_is_seldom_sent_two():
    assert simulate_queue(1, lambda answered: 40, 600)[0] <= 600 / 40


def test_a_server_that_turns_slow_loses_one_window_of_calls():
    assert simulate_queue(1, lambda answered: 0.1 if answered < 300 else 5, 600)[0] < 64


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("least", "most"), [(0.3, 3), (25, 35), (5, 50)])
def test_a_provider_that_is_slow_without_a_queue_gets_many_calls_at_once(least, most, seed):
    generator = random.Random(seed)
    taken = simulate_queue(64, lambda answered: generator.uniform(least, most), 5000)[1]
    assert 5000 * (least + most) / 2 / taken >= 40
