"""BERTGAT and BERTGAT-Contrastive: graph attention over several of BERT's layers, for question matching.

At layers 1, 5, 9 and 12, the tokens of a pair are the nodes of a graph, and the layer's attention gives its
edges. Learned weights mix the four graphs' outputs. Their classifier and BERT's own share the loss.

Interpretation of the paper: an edge is the mean over heads, where its equation 1 divides by the length. Its
equation 11 would pull mixed pairs close as well, so the stated intent is built: the symmetric KL divergence
from the swapped pair is a loss, and that from a mixed pair is one only below a margin. The distributions are
the softmax of a pair's graph features, since mixed pairs and true non-matches must agree on the class.

Departures: the nodes are averaged, and the two classifiers' logits are mixed as their losses are, both of
which the paper leaves open; each pair meets one mixed pair a step, through which no gradient flows;
a model of another depth uses the layers at the same relative depths.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, model_validator
from torch import Tensor, nn
from torch.nn import functional

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, is_entailment, sides_of
from pairwright.encoders.base import CrossOptions, Encodings, lengths_of
from pairwright.networks.layers import masked_mean, masked_softmax
from pairwright.networks.over_bert import OverBertMatcher
from pairwright.training.classifier import Objective
from pairwright.training.loop import Task

_MARGIN = 1.0


class BertGatOptions(CrossOptions):
    graph_share: float = Field(default=0.6, gt=0, le=1)
    contrastive: bool = False
    contrastive_weight: NonNegativeFloat = 0.1

    @model_validator(mode="after")
    def _refuse_contrastive_ranking(self) -> Self:
        if self.contrastive and self.loss == "hinge":
            raise ValueError("contrastive=true swaps the texts, so it cannot learn a ranking with loss=hinge")
        return self


def tapped_layers(depth: int) -> list[int]:
    return sorted({max(1, round(layer * depth / 12)) for layer in (1, 5, 9, 12)})


class GraphAttention(nn.Module):
    """The attention between two nodes is their learned affinity, multiplied by the weight of their edge."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.projection, self.ends = nn.Linear(size, size, bias=False), nn.Linear(size, 2, bias=False)

    def forward(self, nodes: Tensor, edges: Tensor, mask: Tensor) -> Tensor:
        nodes = self.projection(nodes)
        own, other = self.ends(nodes).unbind(dim=2)
        affinity = (
            functional.leaky_relu(own[:, :, None] + other[:, None, :], 0.2) + edges.clamp(min=1e-9).log()
        )
        return functional.elu(masked_softmax(affinity, mask) @ nodes)


class GatHead(nn.Module):
    def __init__(self, size: int, depth: int, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = tapped_layers(depth)
        self.graphs = nn.ModuleList(GraphAttention(size) for _ in self.layers)
        self.layer_weights = nn.Parameter(torch.zeros(len(self.layers)))
        self.dropout = nn.Dropout(dropout)
        self.from_bert, self.from_graphs = nn.Linear(size, outputs), nn.Linear(size, outputs)

    def forward(self, states: Sequence[Tensor], attentions: Sequence[Tensor], mask: Tensor) -> Tensor:
        """BERT's logits, the graphs' logits and the graphs' features, side by side."""
        pooled = [
            masked_mean(graph(states[layer], attentions[layer - 1].mean(dim=1), mask), mask)
            for layer, graph in zip(self.layers, self.graphs, strict=True)
        ]
        features = torch.stack(pooled, dim=2) @ self.layer_weights.softmax(dim=0)
        logits = self.from_bert(self.dropout(states[-1][:, 0])), self.from_graphs(self.dropout(features))
        return torch.cat([*logits, features], dim=1)


def symmetric_kl(a: Tensor, b: Tensor) -> Tensor:
    """Between the softmax of each row of `a` and that of `b`."""
    log_p, log_q = a.log_softmax(dim=1), b.log_softmax(dim=1)
    return ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(dim=1) / 2


def contrastive_loss(own: Tensor, swapped: Tensor, mixed: Tensor) -> Tensor:
    """`mixed` may be empty."""
    # Standardised, so that the scale of the features does not affect the divergence.
    own, swapped, mixed = (functional.layer_norm(each, each.shape[1:]) for each in (own, swapped, mixed))
    too_close = (_MARGIN - symmetric_kl(own, mixed)).relu().mean() if len(mixed) else 0.0
    return symmetric_kl(own, swapped).mean() + too_close


def mixed_pairs(pairs: Sequence[Pair]) -> list[Pair]:
    """Each pair, with one text taken from a pair of another label. Empty if all labels are the same."""
    mixed = []
    for pair in pairs:
        if not (others := [other for other in pairs if other.hard_label != pair.hard_label]):
            return []
        place, choice = divmod(int(torch.randint(4 * len(others), ())), 4)
        text = (others[place].text_a, others[place].text_b)[choice % 2]
        mixed.append(Pair(pair.text_a, text) if choice < 2 else Pair(text, pair.text_b))
    return mixed


class BertGatMatcher(OverBertMatcher):
    options_type = BertGatOptions
    options: BertGatOptions
    _fixed_options = ("layers", "graph_share")
    _attention = "eager"  # The fused kernels keep no attention maps.

    def _new_head(self, config: Any, outputs: int) -> GatHead:
        dropout = getattr(config, "hidden_dropout_prob", 0.1)
        return GatHead(config.hidden_size, config.num_hidden_layers, outputs, dropout)

    def forward(self, inputs: dict[str, Any]) -> Tensor:
        output = self._loaded[0](**inputs, output_hidden_states=True, output_attentions=True)
        return self._head(output.hidden_states, output.attentions, inputs["attention_mask"].bool()).float()

    def _parts(self, outputs: Any) -> tuple[Any, Any, Any]:
        count = len(self.classes) or 1
        return outputs[:, :count], outputs[:, count : 2 * count], outputs[:, 2 * count :]

    def _mix(self, from_bert: Any, from_graphs: Any) -> Any:
        return (1 - self.options.graph_share) * from_bert + self.options.graph_share * from_graphs

    def _task_for(self, objective: Objective) -> Task:
        options = self.options
        if options.contrastive and self.classes and is_entailment(self.classes[0]):
            raise InputError(
                f"contrastive=true is for tasks where order does not matter, not {self.classes[0]}."
            )
        encodings = self.inputs(objective.pairs)

        def loss(batch: list[int]) -> Tensor:
            rows = objective.rows(batch)
            *logits, features = self._parts(self._forward_rows(encodings, rows))
            total = self._mix(*(objective.loss(each, batch) for each in logits))
            if not options.contrastive:
                return total
            pairs = [objective.pairs[row] for row in rows]
            swapped = self._features([Pair(pair.text_b, pair.text_a) for pair in pairs])
            with torch.no_grad():
                mixed = self._features(made) if (made := mixed_pairs(pairs)) else swapped[:0]
            contrast = contrastive_loss(features, swapped, mixed)
            return total + options.contrastive_weight * contrast

        task = objective.task(self.network, lengths_of(encodings), loss)
        return replace(task, truncated=self._count_truncated(*sides_of(objective.pairs)))

    def _features(self, pairs: list[Pair]) -> Tensor:
        return self._parts(self._forward_rows(self.inputs(pairs), range(len(pairs))))[2]

    def _logits(self, encodings: Encodings) -> NDArray[Any]:
        return self._mix(*self._parts(self._infer(encodings))[:2])
