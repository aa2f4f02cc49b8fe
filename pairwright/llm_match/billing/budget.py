"""The cap on a run's new spending."""

from dataclasses import dataclass


@dataclass
class Budget:
    """Spent plus reserved never exceeds the limit, so neither can the bill."""

    limit: float | None
    spent: float = 0.0
    """Includes calls that were lost on the way, and so may have been billed."""
    reserved: float = 0.0
    reservations: int = 0

    @property
    def left(self) -> float:
        return float("inf") if self.limit is None else self.limit - self.spent - self.reserved

    def reserve(self, worst_case: float) -> bool:
        if worst_case > self.left:
            return False
        self.reserved += worst_case
        self.reservations += 1
        return True

    def settle(self, worst_case: float, cost: float) -> None:
        self.reservations -= 1
        self.reserved = self.reserved - worst_case if self.reservations else 0.0
        self.spent += cost
