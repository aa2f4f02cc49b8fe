"""Asking an LLM for the queries that passages answer, and dropping those that would teach nothing."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import islice
from string import punctuation
from typing import Literal, Self

import numpy as np
from bm25s.stopwords import STOPWORDS_EN_PLUS

from pairwright.core.progress import progress
from pairwright.core.run import Run
from pairwright.core.text import Language, canonical, is_blank, language_of, tokenize
from pairwright.distill.corpus.judging import ranks_of
from pairwright.distill.corpus.labels import Corpus, Query
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.capabilities import EstimatesCost
from pairwright.matchers.tally import ScoringTally
from pairwright.prompts.prompt import TextRequest, on_one_line
from pairwright.search.fusion import Candidates
from pairwright.search.passages import DEPTH

Fault = Literal["copies", "generic", "repeated"]

# The ledger knows a reply by these words, so a change would make users buy their queries again.
_INSTRUCTIONS = {
    "en": (
        "You write the search queries that people type to find a passage. They have not read it, so use "
        "their own words, and do not copy its sentences. Each query must name its subject, be answered by "
        "this passage, and make sense without it. Use the language of the passage. Reply with one query on "
        "each line, and nothing else."
    ),
    "zh": (
        "你来写用户为了找到某个段落而输入的搜索查询。用户没有读过这个段落，所以要用他们自己的说法，"
        "不要照抄原句。每条查询都要点明所问的对象，能由这个段落回答，并且脱离段落也能看懂。"
        "使用段落所用的语言。每行写一条查询，不要写别的内容。"
    ),
}
_PLAIN = {"en": "Generate a question that can be answered from the passage.", "zh": "请根据段落提一个问题。"}
_WORDS = {
    "en": {
        "example": "Example query: {}",
        "passage": "Passage: {}",
        "like": "Write {count} different queries for the passage, in the style and length of the examples.",
        "kinds": "Write {count} different queries for the passage: {kinds}.",
    },
    "zh": {
        "example": "查询示例：{}",
        "passage": "段落：{}",
        "like": "请仿照示例的风格和长度，为这个段落写 {count} 条不同的查询。",
        "kinds": "请为这个段落写 {count} 条不同的查询：{kinds}。",
    },
}
_KINDS = {
    "en": (
        "a question about its main point", "a few keywords", "a question about one detail",
        "a need or problem in everyday words", "a question that uses other words for its terms",
    ),
    "zh": (
        "关于主要内容的问题", "几个关键词", "关于某个细节的问题", "用日常说法描述的需求或困难",
        "换用同义说法的问题",
    ),
}  # fmt: skip
_EXAMPLES_SHOWN = 5
_FEWEST_FOR_A_PASSAGE = 2
_TOKENS_FOR_A_QUERY = 80
_REQUESTS_AT_ONCE = 128
_FEWEST_WORDS = 3
_LONGEST_QUERY = 500
_LEAD = re.compile(
    r"([-*•]\s+|[(（]?\d{1,2}([.:](?!\d)|[)）、：])\s*)?\**((query|question|q|查询|问题)\s*\d*\**\s*[:：])?",
    re.IGNORECASE,
)
_EMPTY_WORDS = frozenset({
    *STOPWORDS_EN_PLUS, "passage", "text", "paragraph", "document", "article", "context", "information",
    "main", "idea", "point", "topic", "subject", "purpose", "title", "summary", "summarize", "describe",
    "say", "says", "mentioned", "discussed", "yes",
})  # fmt: skip
_ABOUT_ANY_TEXT = re.compile(
    "[这本该此][段篇]?(文章|文字|文本|文档|段落|内容|话|文)|这段|主要|内容|主题|大意|意思|总结|概括|一下|什么|哪些|关于"
    "|[讲说描]述?|介绍|[的了是否请]"
)
_COPIED_SHARE = 0.75
_LONGEST_PHRASE = 5
"""Words. A query that is a phrase of its passage is what people type."""
_MOST_PASSAGES_FOR_ONE = 2


@dataclass(frozen=True)
class WritingPlan:
    passages: list[str]
    count: int
    """Of queries for each."""
    language: Language
    examples: Sequence[str]

    @classmethod
    def spread(cls, corpus: Corpus, among: Iterable[str], most: int, examples: Iterable[str]) -> Self:
        """The order of digests is random, and an edit to one passage changes the place of no other.

        Where the passages are fewer than `most`, each gets more queries.
        """
        texts = ((name, corpus.passage(name).content) for name in sorted(among))
        chosen = dict(
            islice((each for each in texts if len(tokenize(each[1], "word")) >= _FEWEST_WORDS), most)
        )
        language = language_of(chosen.values())
        count = min(_FEWEST_FOR_A_PASSAGE * most // (len(chosen) or 1), len(_KINDS[language]))
        return cls(list(chosen), count, language, sorted(examples, key=canonical))

    def plain_request(self, text: str) -> TextRequest:
        """For a model that is not made for chat, such as flan-t5. It would repeat longer instructions."""
        passage = _WORDS[self.language]["passage"].format(on_one_line(text))
        return TextRequest(_PLAIN[self.language], passage, _TOKENS_FOR_A_QUERY)

    def request(self, passage: str, text: str) -> TextRequest:
        """Each passage gets other examples, or other kinds of query."""
        words, kinds, turn = _WORDS[self.language], _KINDS[self.language], int(passage, 16)
        step = max(len(self.examples) // _EXAMPLES_SHOWN, 1)
        examples = self.examples[turn % step :: step][:_EXAMPLES_SHOWN]
        lines = [words["example"].format(on_one_line(each)) for each in examples]
        asked = {"en": "; ", "zh": "；"}[self.language].join(
            kinds[(turn + number) % len(kinds)] for number in range(self.count)
        )
        ask = words["like" if examples else "kinds"].format(count=self.count, kinds=asked)
        parts = filter(None, ["\n".join(lines), words["passage"].format(on_one_line(text)), ask])
        return TextRequest(_INSTRUCTIONS[self.language], "\n\n".join(parts), _TOKENS_FOR_A_QUERY * self.count)


def _affordable(writer: LlmMatcher, requests: Sequence[TextRequest], money: float | None, run: Run) -> int:
    """How many of the first requests `money` pays for. Replies in the ledger cost nothing."""
    if money is None or not isinstance(writer, EstimatesCost):
        return len(requests)

    def cost(count: int) -> float:
        return writer.estimate(requests[:count], run).cost or 0  # type: ignore[arg-type]

    return (
        len(requests)
        if cost(len(requests)) <= money
        else bisect_right(range(1, len(requests)), money, key=cost)
    )


def write_queries(
    writer: LlmMatcher, requests: dict[str, TextRequest], count: int, money: float | None,
    tally: ScoringTally[str], run: Run,
) -> tuple[list[Query], int]:  # fmt: skip
    """Also returns how many requests it sent. A reply costs less than its estimate, so it asks in waves."""
    queries, waiting = list[Query](), list(requests)
    in_waves = writer.capabilities.answers_at_once  # A batch job may take hours.
    with progress("Writing queries", len(requests)) as advance:
        while waiting and not run.stop:
            wave = [requests[each] for each in waiting[: _REQUESTS_AT_ONCE if in_waves else None]]
            left = None if money is None else money - (tally.usage.spent or 0)
            if not (size := _affordable(writer, wave, left, run)):
                break
            written = writer.write(wave[:size], run=run)
            tally.usage += written.usage
            for passage, reply, error in zip(waiting[:size], written.texts, written.errors, strict=True):
                tally.add(passage, None if run.stop else error, answered=not error)
                queries += [Query(text, passage) for text in queries_in(reply or "")[:count]]
            del waiting[:size]
            advance(size)
            if not in_waves:
                break
    return queries, len(requests) - len(waiting)


def queries_in(reply: str) -> list[str]:
    """Without what models put around them: an introduction, numbers, labels, quotes and fences."""
    lines = [line.strip() for line in reply.splitlines() if not line.lstrip().startswith("```")]
    with suppress(ValueError, RecursionError):
        listed = json.loads(" ".join(lines))
        if isinstance(listed, dict) and len(listed) == 1:
            (listed,) = listed.values()
        if isinstance(listed, list):
            lines = [on_one_line(each) for each in listed if isinstance(each, str)]
    texts = (_LEAD.sub("", line, count=1).strip(' \t*"“”「」') for line in lines)
    kept = (text for text in texts if not is_blank(text) and not text.endswith((":", "：")))
    return list(dict.fromkeys(text for text in kept if len(text) <= _LONGEST_QUERY))


def copies(query: str, passage: str) -> bool:
    ours, theirs = tokenize(query, "word"), tokenize(passage, "word")
    shared = SequenceMatcher(None, ours, theirs, autojunk=False).find_longest_match().size
    is_a_sentence_of_it = shared > _LONGEST_PHRASE and shared >= _COPIED_SHARE * len(ours)
    return is_a_sentence_of_it or shared >= _COPIED_SHARE * len(theirs)


def names_nothing(query: str) -> bool:
    """Whether it only asks about "the passage", as in "What is the main idea of this text?"."""
    return (
        not set(tokenize(_ABOUT_ANY_TEXT.sub(" ", query), "word")) - _EMPTY_WORDS - set(punctuation + "？。")
    )


def points_to(found: Candidates, rows: Collection[int], passages: int) -> bool:
    """Whether words or meaning put the passage in the best quarter. Asking more would drop hard queries."""
    own, depth = np.isin(found.rows, list(rows)), min(max(passages // 4, 2), DEPTH)
    return bool(own.any() and ranks_of(found)[:, own].min() < depth + own.sum())


@dataclass
class Sieve:
    """Sorts written queries into those that are kept and those that are dropped."""

    corpus: Corpus
    dropped: dict[Query, Fault] = field(default_factory=dict)

    def by_text(self, written: Sequence[Query], known: Iterable[str]) -> list[Query]:
        """`known` are the queries that there are already, with those of the test."""
        seen, sources = set(map(canonical, known)), defaultdict(set)
        for query in written:
            sources[canonical(query.text)].add(query.source)
        for query in written:
            assert query.source
            if len(sources[key := canonical(query.text)]) > _MOST_PASSAGES_FOR_ONE or names_nothing(
                query.text
            ):
                self.dropped[query] = "generic"
            elif copies(query.text, self.corpus.passage(query.source).content):
                self.dropped[query] = "copies"
            elif key in seen:
                self.dropped[query] = "repeated"
            else:
                seen.add(key)
        return [query for query in written if query not in self.dropped]

    def by_search(self, found: dict[Query, Candidates]) -> dict[Query, Candidates]:
        corpus = self.corpus
        for query, candidates in found.items():
            assert query.source
            if not points_to(candidates, corpus.rows[query.source], len(corpus.passages)):
                self.dropped[query] = "generic"
        return {query: each for query, each in found.items() if query not in self.dropped}
