"""Models with random weights, and pairs with a planted rule. Neither needs a network."""

import random
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForMaskedLM, BertTokenizer

from pairwright import Pair
from tests.tiny_models import COMMON_CHINESE

QWEN2_05B = {
    "hidden_size": 896,
    "intermediate_size": 4864,
    "num_hidden_layers": 24,
    "num_attention_heads": 14,
    "num_key_value_heads": 2,
    "vocab_size": 151_936,
    "initializer_range": 0.02,
    "dtype": "bfloat16",
}
BERT_BASE = {"vocab_size": 21_128}
"""Its other sizes are transformers' defaults."""
TINY = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}

_CANCEL = "取消退订"
_LETTERS = [each for each in COMMON_CHINESE[:300] if each not in _CANCEL]


def planted_pairs(count: int, seed: int, longest: int = 30) -> list[Pair]:
    """A match repeats the first text. In a non-match, half of the second text says to cancel.

    So a model can learn either by comparing the texts or by reading one. The lengths tell nothing.
    """
    generator = random.Random(seed)

    def pair(matches: bool) -> Pair:
        first, second = (generator.choices(_LETTERS, k=generator.randint(8, longest)) for _ in range(2))
        if matches:
            second = list(islice(cycle(first), len(second)))
        else:
            # A model whose word embeddings are random and frozen overlooks a single word.
            half = len(second) // 2
            start = generator.randint(0, half)
            second[start : start + half] = islice(cycle(_CANCEL), half)
        return Pair("".join(first), "".join(second), float(matches))

    return [pair(row % 2 == 1) for row in range(count)]


def write_bert(folder: Path, model_type: str = "bert", **shape: Any) -> Path:
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *COMMON_CHINESE]
    tokenizer = BertTokenizer(vocab={token: number for number, token in enumerate(tokens)})
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **{"vocab_size": len(tokens), "pad_token_id": 0} | shape)
    AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
