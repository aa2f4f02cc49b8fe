"""Capital letters, for a vocabulary that has none."""

from string import ascii_uppercase
from typing import Any

from tokenizers import normalizers


def fold_unknown_capitals(tokenizer: Any) -> None:
    """bert-base-chinese reads each word with a capital as [UNK]. The change is saved with the tokenizer."""

    def is_unknown(letter: str) -> bool:
        return tokenizer.unk_token_id in tokenizer.encode(letter, add_special_tokens=False)

    if not tokenizer.is_fast or is_unknown("a") or not all(map(is_unknown, ascii_uppercase)):
        return
    backend = tokenizer.backend_tokenizer
    if isinstance(backend.normalizer, normalizers.BertNormalizer):
        backend.normalizer.lowercase = True
    else:
        steps = [] if backend.normalizer is None else [backend.normalizer]
        backend.normalizer = normalizers.Sequence([*steps, normalizers.Lowercase()])
    # A BERT's tokenizer is built anew from this setting when it is loaded.
    tokenizer.do_lower_case = tokenizer.init_kwargs["do_lower_case"] = True
