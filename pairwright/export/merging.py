"""Merging each run of a BERT's layers into one layer, by structured pruning and ridge regression.

The merged layer takes the run's most important attention heads and feed-forward neurons. Its matrices are
then fitted so that, on what the merged layers below it give, it computes what the whole run did. Training
goes much faster from there than from layers that were merely kept.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pairwright.core.progress import progress
from pairwright.encoders.base import EncoderMatcher, Encodings, lengths_of
from pairwright.matchers.batching import scoring_batches

_MERGEABLE = ("bert", "roberta", "xlm-roberta")
_TOKENS_FITTED, _TOKENS_RATED = 24_000, 6_000
_TOKENS_PER_BATCH = 1024
_RIDGE = 0.2
"""As a share of a typical input's variance."""
_LEAST_RESIDUAL_GAIN, _LEAST_NORM_GAIN = 0.3, 0.1
_TINY = 1e-6


def merge_layers(
    original: EncoderMatcher, shallow: EncoderMatcher, runs: Sequence[range], encodings: Encodings
) -> None:
    """Sets each layer of `shallow` from a run of the original's. Other architectures stay as they are."""
    teacher, student = (each.transformer()[0].base_model for each in (original, shallow))
    if teacher.config.model_type not in _MERGEABLE:
        return
    heads, neurons = _importance(original, teacher, encodings)
    rows = _first_rows(encodings, _TOKENS_FITTED)
    with torch.no_grad(), progress("Merging layers", len(runs)) as advance:
        embedded = [_embedded(teacher, original.padded(encodings, [row])) for row in rows]
        merger = _Merger(embedded, teacher.config.num_attention_heads)
        for layer, run in zip(student.encoder.layer, runs, strict=True):
            part = slice(run.start, run.stop)
            merger.merge(layer, teacher.encoder.layer[part], _top(heads[part]), _top(neurons[part]))
            advance(1)


def tokens_merged(encodings: Encodings) -> int:
    """Merging takes about as long as training on this many tokens."""
    return 2 * min(_TOKENS_FITTED, sum(lengths_of(encodings)))


def _first_rows(encodings: Encodings, tokens: int) -> range:
    return range(max(1, int((torch.tensor(lengths_of(encodings)).cumsum(0) <= tokens).sum())))


def _embedded(model: Any, inputs: dict[str, Tensor]) -> Tensor:
    return model.embeddings(input_ids=inputs["input_ids"], token_type_ids=inputs.get("token_type_ids"))[0]


def _top(importance: Tensor) -> Tensor:
    """Marks, among the units of several layers, as many as one layer holds."""
    chosen = torch.zeros(importance.numel(), dtype=torch.bool, device=importance.device)
    chosen[importance.flatten().topk(importance.shape[1]).indices] = True
    return chosen.view_as(importance)


def _importance(original: EncoderMatcher, model: Any, encodings: Encodings) -> tuple[Tensor, Tensor]:
    """For each head, and each neuron: to first order, how far outputs move if it always gave its mean."""
    seen: list[Tensor] = []
    heads, neurons, generator = [], [], torch.Generator().manual_seed(0)
    rows = _first_rows(encodings, _TOKENS_RATED)
    with ExitStack() as hooks:
        for layer in model.encoder.layer:
            for dense in (layer.attention.output.dense, layer.output.dense):
                hooks.enter_context(dense.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])))
        for batch in scoring_batches(lengths_of(encodings)[: len(rows)], _TOKENS_PER_BATCH):
            seen.clear()
            inputs = original.padded(encodings, batch)
            outputs = original.forward(dict(inputs))
            direction = torch.randn(outputs.shape, generator=generator).sign().to(outputs.device)
            effects = []
            for values, gradient in zip(seen, torch.autograd.grad(outputs, seen, direction), strict=True):
                mean = values.detach()[inputs["attention_mask"][:, : values.shape[1]].bool()].mean(dim=0)
                effects.append(((values.detach() - mean) * gradient).sum(dim=1))
            by_head = (
                torch.stack(effects[0::2]).unflatten(2, (model.config.num_attention_heads, -1)).sum(dim=3)
            )
            heads.append(by_head.square().sum(dim=1))
            neurons.append(torch.stack(effects[1::2]).square().sum(dim=1))
    return torch.stack(heads).sum(dim=0), torch.stack(neurons).sum(dim=0)


class _Merger:
    """Carries the states of both models up through the layers, with a row for each token."""

    def __init__(self, embedded: Sequence[Tensor], head_count: int) -> None:
        self._lengths, self._head_count = list(map(len, embedded)), head_count
        self._teacher = self._student = torch.cat(list(embedded))

    def merge(self, layer: Any, run: Sequence[Any], heads: Tensor, neurons: Tensor) -> None:
        channels = heads.repeat_interleave(self._teacher.shape[1] // self._head_count, dim=1)
        values, weights = [], []
        for source, own_channels, own_neurons in zip(run, channels, neurons, strict=True):
            kept = (own_channels, own_channels, own_channels, own_neurons)
            found, target = self._advance_teacher(source)
            values.append([each[:, units] for each, units in zip(found, kept, strict=True)])
            weights.append([each.weight[units] for each, units in zip(_inward(source), kept, strict=True)])
        # For the queries, keys, values and neurons: what they were in the run, and the weights that gave it.
        wanted = [torch.cat(parts, dim=1) for parts in zip(*values, strict=True)]
        priors = [torch.cat(parts) for parts in zip(*weights, strict=True)]
        states, (*projections, widening) = self._student, _inward(layer)
        for linear, outputs, prior in zip(projections, wanted, priors, strict=False):
            _assign(linear, *_ridge(states, outputs, prior))
        states = _fit_attention_output(layer, states, self._attend(*(p(states) for p in projections)), target)
        _assign(widening, *_ridge(states, wanted[-1], priors[-1]))
        fired = layer.intermediate(states)
        _assign(layer.output.dense, *_ridge(fired, target - states))
        layer.output.LayerNorm.load_state_dict(run[-1].output.LayerNorm.state_dict())
        self._student = layer.output.LayerNorm(states + layer.output.dense(fired))

    def _advance_teacher(self, layer: Any) -> tuple[list[Tensor], Tensor]:
        """What its `_inward` matrices gave, and its output before the last normalisation's gain and bias."""
        (*projections, widening), output = _inward(layer), layer.attention.output
        found = [projection(self._teacher) for projection in projections]
        states = output.LayerNorm(self._teacher + output.dense(self._attend(*found)))
        found.append(widening(states))
        states = states + layer.output.dense(layer.intermediate.intermediate_act_fn(found[-1]))
        self._teacher = layer.output.LayerNorm(states)
        return found, functional.layer_norm(states, states.shape[1:])

    def _attend(self, *queries_keys_values: Tensor) -> Tensor:
        by_text = (
            each.unflatten(1, (self._head_count, -1)).transpose(0, 1).split(self._lengths, dim=1)
            for each in queries_keys_values
        )
        mixed = [functional.scaled_dot_product_attention(*text) for text in zip(*by_text, strict=True)]
        return torch.cat(mixed, dim=1).transpose(0, 1).flatten(1)


def _inward(layer: Any) -> list[torch.nn.Linear]:
    """The matrices that lead into the heads and the neurons."""
    attention = layer.attention.self
    return [attention.query, attention.key, attention.value, layer.intermediate.dense]


def _fit_attention_output(layer: Any, states: Tensor, attended: Tensor, target: Tensor) -> Tensor:
    """Brings the first half of the layer as near to `target` as it can get, and returns what it gives."""
    output = layer.attention.output
    to_target, to_states = _ridge(attended, target), _ridge(attended, states)
    # The residual's weight is fixed at 1. Normalising undoes any scale, so the heads are rescaled instead.
    rests = (
        states - functional.linear(attended, *to_states),
        target - functional.linear(attended, *to_target),
    )
    gain = _slopes(*rests).median().clamp(min=_LEAST_RESIDUAL_GAIN)
    _assign(output.dense, *(a / gain - b for a, b in zip(to_target, to_states, strict=True)))
    summed = states + output.dense(attended)
    normal = functional.layer_norm(summed, summed.shape[1:])
    gains = _slopes(normal, target).clamp(min=_LEAST_NORM_GAIN)
    _assign(output.LayerNorm, gains, target.mean(dim=0) - gains * normal.mean(dim=0))
    return output.LayerNorm(summed)


def _slopes(inputs: Tensor, outputs: Tensor) -> Tensor:
    """Of each column of `outputs` on the same column of `inputs`."""
    centred = inputs - inputs.mean(dim=0)
    return (centred * outputs).sum(dim=0) / (centred.square().sum(dim=0) + _TINY)


def _ridge(inputs: Tensor, outputs: Tensor, prior: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """A linear layer's weight and bias. Where the inputs say little, the weight stays near `prior`, or 0."""
    mean = inputs.mean(dim=0)
    centred = inputs - mean
    gram, moments = centred.T @ centred, centred.T @ (outputs - outputs.mean(dim=0))
    penalty = _RIDGE * gram.diagonal().median() + _TINY * (1 + gram.diagonal().max())
    gram.diagonal().add_(penalty)
    weight = torch.linalg.solve(gram, moments if prior is None else moments + penalty * prior.T).T
    return weight, outputs.mean(dim=0) - weight @ mean


def _assign(module: Any, weight: Tensor, bias: Tensor) -> None:
    module.load_state_dict({"weight": weight, "bias": bias})
