"""A tuned model as one GGUF file, which Ollama and llama.cpp read.

Ollama's own conversion splits SmolLM2's texts into other tokens, and misses the base of the rotary positions
where transformers now saves it. Neither gives an error.
"""

import json
from pathlib import Path
from typing import Any

import gguf
import torch

from pairwright.llm_match.local.chat_format import ChatFormat

_ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
}
_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
# llama.cpp knows each way of splitting a text into words by a name.
_SPLITTERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_WORDS.replace("DIGITS", r"\p{N}"), "ByteLevel"): "qwen2",
    (_WORDS.replace("DIGITS", r"\p{N}{1,3}"), "ByteLevel"): "llama-bpe",
}


def fits_gguf(chat: ChatFormat) -> bool:
    config = chat.config
    if config.model_type not in _ARCHITECTURES or getattr(config, "use_sliding_window", False):
        return False
    positions = ("default", "llama3") if config.model_type == "llama" else ("default",)
    is_usual = config.hidden_act == "silu" and config.rope_parameters["rope_type"] in positions
    return is_usual and _splitter(_described(chat)) is not None


def write_gguf(path: Path, model: Any, chat: ChatFormat, template: str) -> None:
    """`model` may have an adapter. Each layer is merged in fp32, and only then rounded to 16 bits."""
    config = chat.config
    writer = gguf.GGUFWriter(path, config.model_type)
    writer.add_name(path.stem)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_chat_template(template)
    _add_shape(writer, model)
    _add_vocabulary(writer, chat)
    names = gguf.get_tensor_name_map(_ARCHITECTURES[config.model_type], config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        if ".lora_" in name:
            continue
        weight = parameter.detach().float()
        if (layer := name.removesuffix(".base_layer.weight")) != name:
            adapted = model.get_submodule(layer)
            weight = weight + adapted.get_delta_weight(*adapted.active_adapters).detach().float()
        if config.model_type == "llama" and (".q_proj." in name or ".k_proj." in name):
            # llama.cpp rotates a Llama's neighbouring dimensions, and transformers the two halves of a head.
            halves = weight.unflatten(0, (-1, 2, config.head_dim // 2))
            weight = halves.transpose(1, 2).flatten(0, 2)
        own = names.get_name(name.replace(".base_layer.", "."), try_suffixes=(".weight", ".bias"))
        writer.add_tensor(own, (weight.half() if weight.ndim > 1 else weight).cpu().numpy())
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _add_shape(writer: Any, model: Any) -> None:
    config, frequencies = model.config, model.base_model.rotary_emb.inv_freq.float().cpu()
    head, base = 2 * len(frequencies), config.rope_parameters["rope_theta"]
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(head)
    writer.add_value_length(head)
    writer.add_rope_dimension_count(head)
    writer.add_rope_freq_base(float(base))
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    if config.rope_parameters["rope_type"] == "llama3":  # It slows the lower frequencies by these factors.
        plain = base ** -(torch.arange(0, head, 2) / head)
        writer.add_tensor("rope_freqs.weight", (plain / frequencies).numpy())


def _add_vocabulary(writer: Any, chat: ChatFormat) -> None:
    tokenizer, described, kinds = chat.tokenizer, _described(chat), gguf.TokenType
    tokens = {number: (token, kinds.NORMAL) for token, number in described["model"]["vocab"].items()}
    for added in described["added_tokens"]:
        tokens[added["id"]] = (added["content"], kinds.CONTROL if added["special"] else kinds.USER_DEFINED)
    # A model's word table may be larger than its vocabulary.
    table = [tokens.get(number, (f"[PAD{number}]", kinds.UNUSED)) for number in range(chat.config.vocab_size)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_splitter(described))
    writer.add_token_list([token for token, _ in table])
    writer.add_token_types([kind for _, kind in table])
    writer.add_token_merges([" ".join(pair) for pair in described["model"]["merges"]])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_bos_token_id(tokenizer.eos_token_id if tokenizer.bos_token is None else tokenizer.bos_token_id)
    writer.add_add_bos_token(False)  # The chat template spells it.


def _described(chat: ChatFormat) -> dict[str, Any]:
    return json.loads(chat.tokenizer.backend_tokenizer.to_str())


def _splitter(described: dict[str, Any]) -> str | None:
    first = described["pre_tokenizer"] or {"type": ""}
    steps = first.get("pretokenizers", [first])
    if described["model"]["type"] != "BPE" or any(step.get("add_prefix_space") for step in steps):
        return None
    return _SPLITTERS.get(tuple(step.get("pattern", {}).get("Regex", step["type"]) for step in steps))
