"""What a bi-encoder puts before each text. Nothing here imports torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from pairwright.core.pair import Pair
from pairwright.matchers.spec import Options
from pairwright.storage.migrations import read_record, write_record

UNPOOLED = "unpooled_tokens"
"""The input that tells a network how many tokens to leave out of each text's pooling."""
_FILE = "prefixes.json"


class PrefixOptions(Options):
    prefix: str | None = None
    """For every text, unless one of the next two replaces it."""
    query_prefix: str | None = None
    document_prefix: str | None = None


class Prefixes(BaseModel):
    default: str = ""
    query: str = ""
    document: str = ""
    unpooled: dict[str, int] = {}
    """For a model whose pooling leaves the prefix out: how many tokens each prefix takes."""

    @classmethod
    def of_model(cls, prompts: Mapping[str, str], default_name: str | None) -> Self:
        """From the prompts of a sentence-transformers model."""
        default = prompts.get(default_name or "", "")
        document = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), default)
        return cls(default=default, query=prompts.get("query") or default, document=document)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return read_record(folder / _FILE, cls)

    def write(self, folder: Path) -> None:
        write_record(folder / _FILE, self)

    def overridden(self, options: PrefixOptions) -> Self:
        given = {"default": None, "query": options.query_prefix, "document": options.document_prefix}
        chosen = {role: options.prefix if own is None else own for role, own in given.items()}
        return self.model_copy(
            update={role: _spaced(text) for role, text in chosen.items() if text is not None}
        )

    def sides(self, pair: Pair) -> tuple[str, str]:
        """The first text is the query, and the second the document."""
        return self.query + pair.text_a, self.document + pair.text_b

    def texts(self, pairs: Sequence[Pair]) -> list[str]:
        """Each distinct text once, with its prefix."""
        return list(dict.fromkeys(text for pair in pairs for text in self.sides(pair)))

    def unpooled_tokens(self, text: str) -> int:
        return max((count for prefix, count in self.unpooled.items() if text.startswith(prefix)), default=0)


def _spaced(prefix: str) -> str:
    """A spec drops the space at the end of `query: `. Chinese needs none."""
    return f"{prefix} " if prefix[-1:].strip() and prefix[-1].isascii() else prefix
