"""The rate limiter against a simulated provider, on a simulated clock."""

import heapq

import pytest

from pairwright.llm_match.billing.rate_limiter import Limits, RateLimiter


def simulate(limits, allowed, seconds, latency=0.5):
    """When calls were accepted, and when throttled. `allowed(now)` is the provider's calls a second."""
    limiter, replies, accepted, throttled = RateLimiter(limits), [], [], []
    now, step, allowance = 1.0, 0.001, allowed(0)
    while now < seconds:
        allowance = min(allowed(now), allowance + step * allowed(now))
        while replies and replies[0][0] <= now:
            if heapq.heappop(replies)[1]:
                limiter.on_answer(400, 100)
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
