"""How a batch goes through a model. This changes the speed and the memory, and never the gradient."""

from pairwright.core.progress import log
from pairwright.training.device import FEWEST_TOKENS


class Passes:
    def __init__(self, most_tokens: int = 0) -> None:
        self.most_tokens = most_tokens
        """Whose activations are held at once."""

    def split(self, batch: list[int]) -> list[list[int]]:
        """The parts of a batch whose losses are computed apart."""
        return [batch]

    def use_less_memory(self) -> bool:
        """False if there is no way left."""
        if self.most_tokens <= self._fewest_tokens():
            return False
        self.most_tokens = max(self.most_tokens // 2, self._fewest_tokens())
        log.info(f"Memory ran out. Training goes on with at most {self.most_tokens:,} tokens at a time.")
        return True

    def _fewest_tokens(self) -> int:
        return FEWEST_TOKENS
