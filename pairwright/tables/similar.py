"""The columns in which an FAQ keeps its similar questions, and the questions in their cells.

The layouts of MaxKB and FastGPT are among them.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pairwright.tables.names import plain_name
from pairwright.tables.table import Row, RowNumber, Table, cell_text

STANDARD_NAMES = (
    "standardquestion", "mainquestion", "canonicalquestion", "faq", "faqquestion", "questiontitle",
    "标准问法", "标准问句", "主问题", "主问", "问题标题", "问题名称", "知识标题", "q",
)  # fmt: skip
_MAXKB_TITLES = ("sectiontitle", "分段标题", "分段標題")
_MAXKB_CONTENTS = ("sectioncontent", "分段内容", "分段內容")
_QUESTIONS = ("question", "questions", "问题", "問題")
ANSWER_NAMES = (
    "answer",
    "reply",
    "response",
    "a",
    "答案",
    "回答",
    "回复",
    "标准答案",
    "答案内容",
    *_MAXKB_CONTENTS,
)

_NUMBER = r"(列表|list)?[\d一二三四五六七八九十]*"
_SIMILAR = re.compile(
    "((相似|类似|相近|近似|同义|扩展|拓展|扩充|其他|其它|擴展|類似)(问题?|問題?|问法|問法|问句|說法|说法|句)"
    "|(similar|alternative|alternate|alt|extended|other|training|sample|example)"
    "(question|phrasing|phrase|wording|utterance|query|querie)s?"
    f"|question(variant|variation)s?|(alternative|paraphrase|phrasing)s?){_NUMBER}"
)
# Beside a product's name, these are its sizes or colours.
_SIMILAR_TO_A_QUESTION = re.compile(
    f"((variant|variation|utterance|example|alternate)s?|similar|问法){_NUMBER}"
)
_QUESTION = re.compile("question|query|faq|问|問")
_NOTE = re.compile(r"[(（\[【].*", re.DOTALL)
_UNNAMED = re.compile(r"column_\d+|Unnamed: \d+")
_SEPARATOR = re.compile(r"[\r\n\u2028]+|##(?!#)|\|\||｜｜|＃＃")
_SEMICOLON = re.compile("[;；]")
_ONE_ON_EACH_LINE = re.compile("一行一[个個]|每行一[个個]|one per line", re.IGNORECASE)
_INDEX = re.compile(r"index(es)?\d*")
_NUMBERING = re.compile(r"^\d{1,2}(\.\s|、)\s*")


def bare_name(column: str) -> str:
    """Also without a note in brackets, such as (one on each line)."""
    return plain_name(_NOTE.sub("", column) or column)


def names_similar_questions(column: str) -> bool:
    return bool(_SIMILAR.fullmatch(bare_name(column))) or has_one_on_each_line(column)


def has_one_on_each_line(column: str) -> bool:
    """Whether it names questions, with a note that says so."""
    return bare_name(column) in _QUESTIONS and bool(_ONE_ON_EACH_LINE.search(column))


def is_fastgpt_header(cells: Sequence[object]) -> bool:
    """`q` and `a`, alone or with indexes, which are other ways to find the answer."""
    names = {bare_name(cell) for cell in cells if isinstance(cell, str) and cell.strip()}
    return names >= {"q", "a"} and (names <= {"q", "a", "metadata"} or any(map(_INDEX.fullmatch, names)))


def is_ragged_header(cells: Sequence[object]) -> bool:
    """FastGPT names its last column once, and writes one more cell for each further index."""
    names = [bare_name(cell) for cell in cells if isinstance(cell, str) and cell.strip()]
    return is_fastgpt_header(cells) and bool(_INDEX.fullmatch(names[-1]))


def maxkb_columns(cells: Sequence[object]) -> tuple[str, str, str] | None:
    """The columns of a section's title (or ""), its content and its questions, in MaxKB's languages."""
    title, content, questions = (
        next((cell for cell in cells if isinstance(cell, str) and bare_name(cell) in names), "")
        for names in (_MAXKB_TITLES, _MAXKB_CONTENTS, _QUESTIONS)
    )
    return (title, content, questions) if content and questions else None


def with_standard_questions(table: Table) -> Table:
    """MaxKB has none, so its table gets the column `text`: a section's first question, or else its title.

    The content stands in for a title that is empty, or that does not tell the section from another.
    """
    if "text" in table.columns or not (columns := maxkb_columns(table.columns)):
        return table

    def sections() -> Iterator[tuple[RowNumber, Row, list[str]]]:
        for number, row in table.rows():
            yield number, row, [cell_text(table.name, number, row, column) for column in columns]

    titles = Counter(title for _, _, (title, _, questions) in sections() if not questions)

    def rows() -> Iterator[tuple[RowNumber, Row]]:
        for number, row, (title, content, questions) in sections():
            name = title if title and titles[title] == 1 else content or title
            yield number, row | {"text": [*lines_of(questions), name][0]}

    return replace(table, columns=[*table.columns, "text"], rows=rows)


def similar_columns(columns: Sequence[str], text_column: str) -> list[str]:
    """A header that is merged over several columns leaves those after the first without a name."""
    found: list[str] = []
    of_questions = _QUESTION.search(plain_name(text_column))
    maxkb = maxkb_columns(columns) or ()
    for before, column in zip(["", *columns], columns, strict=False):
        if (
            names_similar_questions(column)
            or (of_questions and _SIMILAR_TO_A_QUESTION.fullmatch(bare_name(column)))
            or (plain_name(text_column) == "q" and _INDEX.fullmatch(bare_name(column)))
            or column in maxkb[2:]
            or (before in found and _UNNAMED.fullmatch(column))
        ):
            found.append(column)
    return found


def lines_of(cell: str) -> list[str]:
    return [text for line in cell.splitlines() if (text := line.strip())]


def index_phrasings(cell: str, answer: str) -> list[str]:
    """The lines of one of FastGPT's indexes. It also makes some from the answer, and those ask nothing."""
    of_answer = set(lines_of(answer))
    return [_NUMBERING.sub("", line) for line in lines_of(cell) if line not in of_answer]


def split_cells(cells: Sequence[str], *, one_cell_each: bool) -> list[list[str]]:
    """The questions in each cell. `one_cell_each` says that no standard question has a second cell.

    A semicolon may be part of a question. It separates where most cells have one, or where nothing else can.
    """
    filled = [cell for cell in cells if cell]
    usual = 2 * sum(bool(_SEMICOLON.search(cell)) for cell in filled) > len(filled)

    def split(cell: str) -> list[str]:
        parts = _SEPARATOR.split(cell)
        if usual or (one_cell_each and len(parts) == 1):
            parts = [piece for part in parts for piece in _SEMICOLON.split(part)]
        return [text for part in parts if (text := part.strip())]

    return list(map(split, cells))
