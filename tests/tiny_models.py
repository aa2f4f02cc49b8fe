"""Tiny random checkpoints of real architectures, for the models that are too large for a test."""

from importlib.resources import files

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoTokenizer,
    Qwen2Tokenizer,
)

from tests.support import make_pairs

_SHAPE = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
# The 6,763 characters of GB 2312.
COMMON_CHINESE = [
    character
    for row in range(0xB0, 0xF8)
    for place in range(0xA1, 0xFF)
    for character in bytes([row, place]).decode("gb2312", errors="ignore")
]
_EMOJI = [chr(code) for code in range(0x1F600, 0x1F650)]

# Each with a real tokenizer of its kind: WordPiece, byte-level BPE and SentencePiece.
ENCODERS = {
    "bert": ("sentence-transformers/all-MiniLM-L6-v2", {}),
    "albert": ("sentence-transformers/all-MiniLM-L6-v2", {"embedding_size": 16}),
    "roberta": ("FacebookAI/roberta-base", {"max_position_embeddings": 514, "type_vocab_size": 1}),
    "xlm-roberta": ("FacebookAI/xlm-roberta-base", {"max_position_embeddings": 514, "type_vocab_size": 1}),
}


def write_encoder(folder, architecture, **overrides):
    source, settings = ENCODERS[architecture]
    settings = _SHAPE | settings | overrides
    tokenizer = AutoTokenizer.from_pretrained(source)
    vocabulary = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    torch.manual_seed(0)
    config = AutoConfig.for_model(architecture, **vocabulary, **settings, initializer_range=0.1)
    AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def write_layered(folder, architecture, template=None):
    """ModernBERT or Qwen3, whose configs list a type for each layer. `template` is a chat template."""
    causal = architecture == "qwen3"
    tokenizer = AutoTokenizer.from_pretrained("FacebookAI/roberta-base")
    tokenizer.chat_template = template
    shape = _SHAPE | {"num_hidden_layers": 4, "vocab_size": len(tokenizer), "initializer_range": 0.1}
    tokens = {"pad_token_id": None if causal else 1, "bos_token_id": 0, "eos_token_id": 2}
    own = {"num_key_value_heads": 1, "head_dim": 16} if causal else {"cls_token_id": 0, "sep_token_id": 2}
    torch.manual_seed(0)
    config = AutoConfig.for_model(architecture, **shape, **tokens, **own)
    (AutoModelForCausalLM if causal else AutoModelForMaskedLM).from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def chat_template(name):
    return (files("trl") / "chat_templates" / f"{name}.jinja").read_text(encoding="utf-8")


LLAMA_3 = {
    "model_type": "llama",
    "rope_parameters": {
        "rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0,
        "high_freq_factor": 4.0, "original_max_position_embeddings": 64,
    },
    "tie_word_embeddings": False,
}  # fmt: skip
"""For `write_qwen`. Its positions are scaled as Llama 3's are, but within a short prompt."""


def write_qwen(folder, template=None, **overrides):
    """Qwen's way of splitting text and its chat template, with a small vocabulary that is learned here."""
    prompts = [
        each.read_text(encoding="utf-8") for each in (files("pairwright.prompts") / "templates").iterdir()
    ]
    sample = (files("pairwright.demo") / "sample.toml").read_text(encoding="utf-8")
    orders = [f"{pair.text_a} {pair.text_b}" for pair in make_pairs(50)]
    # As in Qwen's own vocabulary, each of these is one token.
    whole = [
        *COMMON_CHINESE,
        *_EMOJI,
        "Yes",
        "No",
        " Yes",
        " No",
        "相同",
        "不同",
        "system",
        "user",
        "assistant",
    ]
    untrained = Qwen2Tokenizer(eos_token="<|im_end|>", pad_token="<|endoftext|>")
    tokenizer = untrained.train_new_from_iterator(
        [*prompts, sample, *orders, *whole * 20],
        20_000,
        new_special_tokens=["<|im_start|>"],
        show_progress=False,
    )
    tokenizer.chat_template = chat_template("qwen2") if template is None else template
    settings = _SHAPE | {
        "model_type": "qwen2",
        "num_key_value_heads": 1,
        "vocab_size": len(tokenizer) + 64,  # Qwen's word table is larger than its vocabulary too.
        "tie_word_embeddings": True,
        "initializer_range": 0.2,
    }
    config = AutoConfig.for_model(**settings | overrides)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
