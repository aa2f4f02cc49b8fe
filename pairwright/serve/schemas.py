"""The bodies of requests and replies, which OpenAPI shows."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

MOST_RESULTS = 100

# Any constraint makes pydantic refuse half of a surrogate pair, which JSON allows and no tokenizer reads.
Text = Annotated[str, Field(min_length=0)]
Record = dict[Text, Text | int | float | bool | list[Text] | None]


class TextPair(BaseModel):
    """Each side is a text or a record."""

    text_a: Text | Record
    text_b: Text | Record


class TextPairs(BaseModel):
    pairs: list[TextPair]


class Verdict(BaseModel):
    """With the matcher's extras, as `label` writes them."""

    model_config = ConfigDict(extra="allow")

    score: float | None
    predicted: int | str | None
    error: str | None


class Verdicts(BaseModel):
    results: list[Verdict]


class SearchRequest(BaseModel):
    query: Text
    top: int = Field(default=1, ge=1, le=MOST_RESULTS)


class Hit(BaseModel):
    key: str
    score: float
    text: str
    entry: dict[str, Any]
    title: str
    """What to show a person: the intent, or else the standard question. For a passage, its title."""
    source: str
    """Where a passage came from. Empty for an FAQ."""


class SearchReply(BaseModel):
    match: str | None
    score: float | None
    doubtful: bool | None
    hits: list[Hit]
    error: str | None


class Feedback(BaseModel):
    """`match` is the right answer to `query`, or null where the catalogue has none."""

    query: Text
    match: Text | None
    wrong: bool = False
    """Says instead that `match` is not the right answer, and nothing about which one is."""


class EntriesRequest(BaseModel):
    query: Text
    top: int = Field(default=10, ge=1, le=MOST_RESULTS)


class CatalogueEntry(BaseModel):
    key: str
    title: str
    text: str


class EntriesReply(BaseModel):
    entries: list[CatalogueEntry]


class Passage(BaseModel):
    text: Text


class RerankRequest(BaseModel):
    query: Text
    documents: list[Text | Passage]
    top_n: int | None = Field(default=None, ge=1)
    return_documents: bool | None = None


class Ranked(BaseModel):
    index: int
    relevance_score: float
    document: Passage | None = None


class Tokens(BaseModel):
    """Clients require it. Tokens are not counted."""

    prompt_tokens: int = 0
    total_tokens: int = 0


class RerankReply(BaseModel):
    id: str
    model: str
    results: list[Ranked]
    usage: Tokens = Tokens()


class EmbeddingsRequest(BaseModel):
    input: Text | list[Text]
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = None

    @field_validator("input", mode="before")
    @classmethod
    def _refuse_tokens(cls, given: Any) -> Any:
        """They are numbers in another model's vocabulary."""
        first = given
        while isinstance(first, list) and first:
            first = first[0]
        if isinstance(given, list) and isinstance(first, int):
            raise ValueError(
                "send texts, not token numbers. In LangChain's OpenAIEmbeddings, set "
                "check_embedding_ctx_length=False"
            )
        return given


class EmbeddedText(BaseModel):
    object: Literal["embedding"] = "embedding"
    index: int
    embedding: list[float] | str


class EmbeddingsReply(BaseModel):
    object: Literal["list"] = "list"
    model: str
    data: list[EmbeddedText]
    usage: Tokens = Tokens()


class Health(BaseModel):
    status: Literal["ok", "stopped"]
    """Stopped where an LLM is no longer asked: its budget is spent, its key rejected, or it is down."""
    routes: list[str]
    waiting: int
    name: str
    models: list[str]
    """The matcher, or an index's retriever and reranker."""
    fields: list[str]
    """Of the records that `/match` compares. Empty for plain texts."""
    saved_at: datetime | None
    """When the version that answers was saved."""
    reload_failed: bool
    """The folder was replaced by one that does not open, so the earlier version still answers."""
