"""The state of an unfinished training run, from which it resumes."""

import time
from contextlib import suppress
from dataclasses import dataclass, field

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from pairwright.core.errors import InputError, StoppedEarly, first_line
from pairwright.core.progress import log
from pairwright.storage import home
from pairwright.storage.atomic import replacing
from pairwright.storage.migrations import VERSIONS, check_version
from pairwright.training.curves import Curves

_SECONDS_KEPT = 30 * 86_400


@dataclass
class State:
    weights: list[torch.nn.Parameter]
    """Only the trainable ones."""
    optimizer: torch.optim.Optimizer
    curves: Curves
    best: list[torch.Tensor] = field(default_factory=list)
    """The weights with the best validation metric so far."""


class Checkpoint:
    """Named after a fingerprint of the model, the settings and the pairs, so no other run can load it."""

    def __init__(self, fingerprint: str, minutes_apart: float) -> None:
        self.path = home() / "checkpoints" / f"{fingerprint}.safetensors"
        self._seconds_apart = 60 * minutes_apart
        self._last_write = time.monotonic()
        with suppress(OSError):
            for path in self.path.parent.glob("*.safetensors"):
                if path != self.path and path.stat().st_mtime < time.time() - _SECONDS_KEPT:
                    path.unlink()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._last_write >= self._seconds_apart

    def write(self, state: State) -> None:
        """If it fails, training continues, but cannot resume from here."""
        tensors = {f"best.{index}": weight for index, weight in enumerate(state.best)}
        for index, weight in enumerate(state.weights):
            parts = {"weight": weight.detach(), **state.optimizer.state.get(weight, {})}
            tensors |= {f"{part}.{index}": tensor.contiguous() for part, tensor in parts.items()}
        metadata = {"format_version": str(VERSIONS["checkpoint"]), "history": state.curves.model_dump_json()}
        try:
            with replacing(self.path) as draft:
                save_file(tensors, draft, metadata)
        except (InputError, StoppedEarly, OSError, SafetensorError) as error:
            log.warning(f"Cannot write a checkpoint in {self.path.parent}: {first_line(error)}")
        self._last_write = time.monotonic()

    def restore(self, state: State) -> None:
        if not self.path.is_file():
            return
        parts: dict[int, dict[str, torch.Tensor]] = {}
        try:
            with safe_open(self.path, "pt") as file:
                check_version("checkpoint", int(file.metadata()["format_version"]), "it")
                curves = Curves.model_validate_json(file.metadata()["history"])
                for name in file.keys():  # noqa: SIM118
                    part, _, number = name.partition(".")
                    # A copy, so that the file is not held open and can be replaced.
                    parts.setdefault(int(number), {})[part] = file.get_tensor(name).clone()
        except (SafetensorError, ValueError, KeyError, TypeError) as error:
            log.warning(f"Training starts again, since {self.path} cannot be read: {first_line(error)}")
            return
        with torch.no_grad():
            for index, weight in enumerate(state.weights):
                weight.copy_(parts[index].pop("weight"))
        state.best = [parts[index].pop("best") for index in sorted(parts) if "best" in parts[index]]
        moments = {index: rest for index, rest in parts.items() if rest}
        state.optimizer.load_state_dict(state.optimizer.state_dict() | {"state": moments})
        state.curves = curves

    def remove(self) -> None:
        with suppress(OSError):
            self.path.unlink()
