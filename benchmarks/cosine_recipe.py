"""What limits `loss=cosine` on AFQMC: our loop beside the published recipe in plain torch. It resumes."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from sklearn.metrics import roc_auc_score
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

from benchmarks.afqmc import splits_of
from benchmarks.bi_losses import MULTILINGUAL
from benchmarks.harness import arguments, kept, record, workspace
from pairwright import Pair, load
from pairwright.core.pair import chunked, sides_of
from pairwright.tables.splits import sample_and_count
from pairwright.training.device import autocast, pick_dtype

BATCH = 32
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Recipe:
    """The defaults are the published ones. Every weight learns, and batches are random."""

    margin: float = 0.3
    pool: str = "mean"
    dropout: float = 0.1
    """On the pooled vector."""


PLAIN = {"published": Recipe(), "margin 0.8": Recipe(margin=0.8), "cls": Recipe(pool="cls")}
OURS = ("cosine", "cosine,margin=0.8", "cosent")


class PlainBiEncoder:
    def __init__(self, model: str, recipe: Recipe) -> None:
        self.tokenizer, self.recipe = AutoTokenizer.from_pretrained(model), recipe
        self.model = AutoModel.from_pretrained(model, dtype=torch.float32)

    def embed(self, texts: list[str]) -> torch.Tensor:
        inputs = self.tokenizer(texts, padding=True, truncation=True, max_length=96, return_tensors="pt")
        with autocast(CPU, pick_dtype(CPU, "auto")):
            states = self.model(**inputs).last_hidden_state.float()
        mask = inputs["attention_mask"].unsqueeze(-1)
        pooled = states[:, 0] if self.recipe.pool == "cls" else (states * mask).sum(1) / mask.sum(1)
        return functional.dropout(pooled, self.recipe.dropout, self.model.training)

    def sides(self, batch: Sequence[Pair]) -> tuple[torch.Tensor, torch.Tensor]:
        first, second = sides_of(batch)
        return self.embed(first), self.embed(second)

    def fit(self, pairs: Sequence[Pair], epochs: int, lr: float) -> None:
        torch.manual_seed(0)
        steps = epochs * math.ceil(len(pairs) / BATCH)
        optimizer = torch.optim.AdamW(self.model.train().parameters(), lr, weight_decay=0.01, fused=True)
        schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
        for epoch in range(epochs):
            for batch in chunked(random.Random(epoch).sample(pairs, len(pairs)), BATCH):
                signs = torch.tensor([1 if pair.label else -1 for pair in batch])
                functional.cosine_embedding_loss(*self.sides(batch), signs, self.recipe.margin).backward()
                torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
        self.model.eval()

    @torch.no_grad()
    def score(self, pairs: Sequence[Pair]) -> list[float]:
        cosines = [functional.cosine_similarity(*self.sides(batch)) for batch in chunked(pairs, BATCH)]
        return torch.cat(cosines).tolist()


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--model", default=MULTILINGUAL)
    parser.add_argument("--pairs", type=int, default=6000)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--lr", type=float, default=5e-5)
    parser.add_argument("--only", choices=[*OURS, *PLAIN], nargs="+", default=[*OURS, *PLAIN])
    given = parser.parse_args()
    train, held_out, _ = splits_of(given.data)
    train = sample_and_count(train, given.pairs)[0]
    run = f"{given.model.split('/')[-1]} {given.pairs} {given.epochs} {given.lr}"
    folder = workspace(f"cosine_recipe/{run}", fresh=False)

    def measure(name: str) -> dict[str, float]:
        if name in PLAIN:
            plain = PlainBiEncoder(given.model, PLAIN[name])
            plain.fit(train, given.epochs, given.lr)
            scores = plain.score(held_out)
        else:
            options = f"loss={name},epochs={given.epochs},lr={given.lr},batch_size={BATCH}"
            # Training pairs as dev keep the scored ones out of the choice of the epoch.
            scores = load(f"bi:{given.model},{options}").fit(train, dev=train[:64]).score(held_out).scores
        return {"auc": roc_auc_score([pair.label for pair in held_out], scores)}

    record(folder, {name: kept(folder, name, partial(measure, name))["auc"] for name in given.only})


if __name__ == "__main__":
    main()
