"""How a batch goes through a model. This changes the speed and the memory, and never the gradient."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from pairwright.core.progress import log
from pairwright.training.device import FEWEST_TOKENS
from pairwright.training.graphs import Forward, Graphs, Inputs


class Passes:
    def __init__(self, most_tokens: int = 0, *, recordable: bool = False) -> None:
        self.most_tokens = most_tokens
        """Whose activations are held at once."""
        self._recordable = recordable
        self._graphs: Graphs | None = None

    @property
    def replays(self) -> bool:
        return self._graphs is not None

    @contextmanager
    def training(self) -> Iterator[None]:
        self._graphs = Graphs() if self._recordable else None
        try:
            yield
        finally:
            self._graphs = None

    def split(self, batch: list[int]) -> list[list[int]]:
        """The parts of a batch whose losses are computed apart."""
        return [batch]

    def run(self, forward: Forward, model: torch.nn.Module, inputs: Inputs) -> torch.Tensor:
        return self._graphs.run(forward, model, inputs) if self._graphs else forward(inputs)

    def use_less_memory(self) -> bool:
        """False if there is no way left."""
        if self._recordable:
            self._recordable, self._graphs = False, None
            return True
        if self.most_tokens <= self._fewest_tokens():
            return False
        self.most_tokens = max(self.most_tokens // 2, self._fewest_tokens())
        log.info(f"Memory ran out. Training goes on with at most {self.most_tokens:,} tokens at a time.")
        return True

    def _fewest_tokens(self) -> int:
        return FEWEST_TOKENS
