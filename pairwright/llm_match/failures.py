"""Classifies a provider's errors. Only other calls can show whether an error affects one row or all."""

import re
import time
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

_EMPTY_REPLY = "empty_reply"


class Action(Enum):
    RETRY = auto()
    SLOW_DOWN = auto()
    """Retry, at a lower rate."""
    FAIL_ROW = auto()
    STOP = auto()
    """A bad key, an unpaid bill or no quota. The same command resumes once that is fixed."""
    REJECT = auto()
    """The request itself is wrong: an unknown model, or a bad parameter."""


@dataclass(eq=False)
class CallFailed(Exception):
    action: Action
    message: str
    status: int | None = None
    code: str = ""
    retry_after: float | None = None
    maybe_billed: bool = False
    unreachable: bool = False
    timed_out: bool = False

    def __str__(self) -> str:
        return self.message[:400]

    def __reduce__(self) -> tuple[Any, ...]:
        """Ray's workers send it to the driver, and an exception's own pickling omits keyword arguments."""
        return CallFailed, astuple(self)

    @property
    def kind(self) -> tuple[Action, int | None, str]:
        return self.action, self.status, self.code

    @property
    def throttled(self) -> bool:
        return self.action is Action.SLOW_DOWN

    @property
    def is_empty_reply(self) -> bool:
        return self.code == _EMPTY_REPLY

    @property
    def refused(self) -> bool:
        return self.action in (Action.STOP, Action.REJECT)

    @property
    def is_bad_request(self) -> bool:
        """A refusal that may be temporary, or caused by an optional parameter."""
        return self.action is Action.REJECT and self.status in (400, 422) and not self.must_think

    @property
    def is_crowded(self) -> bool:
        """It failed because of the other calls at the server."""
        return bool(_CROWDED.search(self.message))

    @property
    def must_think(self) -> bool:
        return bool(_MUST_THINK.search(self.message))


def empty_reply() -> CallFailed:
    return CallFailed(Action.RETRY, "the reply was empty", code=_EMPTY_REPLY)


def is_transient(error: BaseException) -> bool:
    return isinstance(error, CallFailed) and error.action in (Action.RETRY, Action.SLOW_DOWN)


# Tried in order against the code, in lower case and without underscores.
_BY_CODE = (
    (r".*datainspectionfailed|contentfilter|contentpolicyviolation|contextlengthexceeded", Action.FAIL_ROW),
    (r"arrearage|invalidapikey|(model\.)?accessdenied.*|allocationquota\.freetieronly", Action.STOP),
    (r"commoditynotpurchased|p(re|ost)paidbilloverdue|billinghardlimitreached", Action.STOP),
    (r"modelnotfound", Action.REJECT),
    (r"throttling.*|limitrequests|limitburstrate|insufficientquota|ratelimitexceeded", Action.SLOW_DOWN),
    (r"internalerror.*|systemerror|requesttimeout|modelservingerror|modelunavailable", Action.RETRY),
)
_ROW_FAULT = re.compile(
    r"DataInspectionFailed|Range of input length|context (length|size|window)"
    r"|maximum model length|is too long",
    re.I,
)
# llama.cpp's slots have filled the context that they share, or Ollama's queue is full.
_CROWDED = re.compile(r"Context size has been exceeded|maximum pending requests exceeded")
_MUST_THINK = re.compile(r"restricted to true|must be (set to )?true|only supports? thinking", re.I)
_FREE_QUOTA = re.compile(r"free[ -](allocated )?(quota|tier)", re.I)


def classify(status: int | None, code: str, message: str, *, quota_is_final: bool = False) -> Action:
    """By code, then message, then status.

    `insufficient_quota` is a token throttle at DashScope, but an empty account at OpenAI.
    """
    if _CROWDED.search(message):
        return Action.RETRY
    plain = code.lower().replace("_", "")
    action = next((action for pattern, action in _BY_CODE if re.fullmatch(pattern, plain)), None)
    if action is Action.SLOW_DOWN and (_FREE_QUOTA.search(message) or (quota_is_final and "quota" in plain)):
        return Action.STOP
    if action in (None, Action.RETRY) and (_ROW_FAULT.search(message) or status == 413):
        return Action.FAIL_ROW
    if action:
        return action
    if status == 429:
        return Action.SLOW_DOWN
    if status in (401, 402, 403):
        return Action.STOP
    return Action.REJECT if status and 300 <= status < 500 and status not in (408, 409) else Action.RETRY


def provider_error(
    status: int | None,
    code: object,
    message: str,
    headers: Mapping[str, str],
    *,
    quota_is_final: bool = False,
) -> CallFailed:
    name = str(code or "")
    action = classify(status, name, message, quota_is_final=quota_is_final)
    # vLLM gives the status again as its code.
    parts = dict.fromkeys(str(part) for part in (status, code) if part)
    text = f"{' '.join(parts)}: {' '.join(message.split())}"
    # A gateway may lose a reply that the model gave, and report that with any of these, or with a 200.
    billed = action is Action.RETRY or (status or 0) >= 500 or status == 499
    return CallFailed(action, text, status, name, _retry_after(headers), maybe_billed=billed)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = next((value for name, value in headers.items() if name.lower() == "retry-after"), "")
    try:
        return float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return None
