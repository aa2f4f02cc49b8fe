"""Where models run, and at what precision."""

from contextlib import AbstractContextManager
from typing import Any, Literal

import torch

from pairwright.core.errors import InputError

Precision = Literal["auto", "bf16", "fp32"]


def pick_device(wanted: str | None) -> torch.device:
    if wanted is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=wanted).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device={wanted} cannot be used here: {error}") from error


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


def autocast(device: torch.device, dtype: torch.dtype) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)
