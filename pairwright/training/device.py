"""Where models run, and at what precision."""

import gc
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, Literal, TypeVar

import psutil
import torch

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.matchers.pretrained import is_out_of_memory

Precision = Literal["auto", "bf16", "fp32"]
T = TypeVar("T")

FEWEST_TOKENS = 128
"""A smaller batch saves next to no memory."""


def pick_device(wanted: str | None) -> torch.device:
    if wanted is None:
        found = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        if fault := _missing_kernels(found):
            _warn_once(f"The CPU is used. {fault}")
            return torch.device("cpu")
        return found
    try:
        device = torch.empty(0, device=wanted).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device={wanted} cannot be used here: {error}") from error
    if fault := _missing_kernels(device):
        raise InputError(f"device={wanted} cannot be used here. {fault}")
    return device


def _missing_kernels(device: torch.device) -> str | None:
    """torch calls a card available even where its build has no code that the card can run."""
    if device.type != "cuda" or torch.version.cuda is None:  # ROCm's cards are called cuda too.
        return None
    card = torch.cuda.get_device_capability(device)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code runs on later cards of its generation, and PTX (`compute`) on any later card.
    if not built or any(
        (int(major), int(minor)) <= card and (form == "compute" or int(major) == card[0])
        for form, major, minor in built
    ):
        return None
    build = "the cu126 build" if card < (7, 5) else "a later CUDA build"
    return (
        f"This build of torch cannot run on the {torch.cuda.get_device_name(device)}, whose compute "
        f"capability is {card[0]}.{card[1]}. To use that card, install {build} of torch."
    )


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


def pick_dtype(device: torch.device, precision: Precision) -> torch.dtype:
    """bf16 only where the hardware has it: emulated, it is far slower than fp32."""
    if precision != "auto":
        native = precision == "bf16"
    elif device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
        native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if native else torch.float32


def scoring_dtype(device: torch.device, precision: Precision | Literal["fp16"]) -> torch.dtype:
    """For an LLM's weights. A T4 and Apple silicon lack a fast bf16, but can score in fp16."""
    if precision == "fp16":
        return torch.float16
    dtype = pick_dtype(device, precision)
    halved = precision == "auto" and dtype == torch.float32 and device.type in ("cuda", "mps")
    return torch.float16 if halved else dtype


def free_device_memory() -> None:
    """torch keeps the memory of deleted tensors for itself, where another process cannot use it."""
    gc.collect()
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def free_bytes(device: torch.device) -> int:
    """Apple's GPU shares the main memory."""
    if device.type != "cuda":
        return int(psutil.virtual_memory().available)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def within_memory(work: Callable[[], T], use_less: Callable[[], bool]) -> T:
    """Does `work` again each time that memory runs out, as long as `use_less` finds a way to need less."""
    while True:
        try:
            return work()
        except RuntimeError as error:
            if not (is_out_of_memory(error) and use_less()):
                raise
        free_device_memory()  # Only now has the error let go of the tensors.


def halving(work: Callable[[int], T], most_tokens: int) -> T:
    """`work` is given the tokens of a batch, which are halved each time that memory runs out."""

    def halve() -> bool:
        nonlocal most_tokens
        most_tokens //= 2
        return most_tokens >= FEWEST_TOKENS

    return within_memory(lambda: work(most_tokens), halve)


def autocast(device: torch.device, dtype: torch.dtype) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)
