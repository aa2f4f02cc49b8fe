"""Who writes, who judges and who learns. Each is checked before anything is bought."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pairwright.candidates.retriever import check_binary, learn_statistics, sampled_language
from pairwright.core.errors import InputError
from pairwright.core.installation import require
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.distill.corpus.teaching import Teaching
from pairwright.distill.settings import CorpusSettings
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import as_matcher
from pairwright.matchers.spec import parse_spec
from pairwright.search.passages import choose_passage_retriever
from pairwright.tables.corpus import Passage

if TYPE_CHECKING:
    from pairwright.encoders.bi import BiMatcher

_RERANKERS = {
    "en": "cross:cross-encoder/ms-marco-MiniLM-L6-v2",
    "zh": "cross:cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
}


@dataclass(frozen=True)
class Models:
    teacher: Matcher
    writer: LlmMatcher | None
    named_writer: str | None
    """None where the teacher writes."""
    retriever: "BiMatcher"
    reranker: Matcher

    @classmethod
    def choose(
        cls, settings: CorpusSettings, last: Teaching | None, passages: Sequence[Passage], run: Run
    ) -> "Models":
        """An update takes those of the `last` run, unless they are given."""
        require("Teaching a retriever", "torch", "sentence_transformers")
        from pairwright.encoders.bi import BiMatcher

        texts = [each.content for each in passages]
        teacher, named = _asked_about_relevance(settings.teacher), settings.writer or _last_writer(last)
        if teacher.capabilities.lexical:
            learn_statistics(teacher, texts)
        check_binary(teacher, run)
        if named and not isinstance(named, LlmMatcher):
            raise InputError(f"{named.name} cannot write queries. Name an LLM with --writer.")
        if named:
            named.prepare(run=run)
        writer = named or teacher

        given = settings.retriever or (last.retriever if last else None)
        retriever = choose_passage_retriever(given, passages)
        if not isinstance(retriever, BiMatcher):
            raise InputError(f"{given} cannot be taught. Name a bi: model with --retriever, or leave it out.")
        reranker = as_matcher(
            settings.student or (last.reranker if last else _RERANKERS[sampled_language(texts)])
        )
        if reranker.capabilities.costs_money:
            raise InputError(f"{reranker.name} cannot be the reranker that learns. Name a cross: model.")
        if settings.seconds and not run.dry:
            log.info(f"The reranker to try is {reranker.name}.")
            reranker.prepare(will_fit=True, run=run)
            if reranker.classes:
                raise InputError(f"{reranker.name} answers {', '.join(reranker.classes)}, so it cannot rank.")
        writing = writer if isinstance(writer, LlmMatcher) else None
        return cls(teacher, writing, named.name if named else None, retriever, reranker)


def _asked_about_relevance(teacher: Matcher) -> Matcher:
    """An LLM's usual question is whether two texts mean the same."""
    if isinstance(teacher, LlmMatcher) and not teacher.folder and "prompt" not in teacher.spec.options:
        return teacher.variant(teacher.examples, prompt="relevance")
    return teacher


def _last_writer(last: Teaching | None) -> Matcher | None:
    if not (last and last.writer):
        return None
    if "base_url" in parse_spec(last.writer).options:  # No key goes to an address that only a folder names.
        raise InputError(f"Name the writer with --writer. The last one was {last.writer}.")
    log.info(f"The writer is {last.writer}, as in the last run.")
    return as_matcher(last.writer)
