"""Tiny random checkpoints of real architectures, for the models that are too large for a test."""

from importlib.resources import files

import torch
from dashscope.tokenizers.qwen_tokenizer import PAT_STR
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoTokenizer,
    PreTrainedTokenizerFast,
)
from transformers.convert_slow_tokenizer import TikTokenConverter

_SHAPE = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
_QWEN_CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]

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


def write_qwen(folder):
    """Qwen's real vocabulary ships with dashscope, and its chat template with trl."""
    vocabulary = str(files("dashscope") / "resources" / "qwen.tiktoken")
    converter = TikTokenConverter(vocabulary, pattern=PAT_STR, extra_special_tokens=_QWEN_CONTROLS)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=converter.converted(), eos_token="<|im_end|>", pad_token="<|endoftext|>"
    )
    tokenizer.chat_template = (files("trl") / "chat_templates" / "qwen2.jinja").read_text(encoding="utf-8")
    config = AutoConfig.for_model(
        "qwen2",
        **_SHAPE,
        num_key_value_heads=1,
        vocab_size=151_936,
        tie_word_embeddings=True,
        initializer_range=0.2,
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
