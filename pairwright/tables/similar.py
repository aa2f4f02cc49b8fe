"""The columns in which an FAQ keeps its similar questions, and the questions in their cells."""

import re
from collections.abc import Sequence

from pairwright.tables.names import plain_name

STANDARD_NAMES = (
    "standardquestion", "mainquestion", "canonicalquestion", "faq", "faqquestion", "questiontitle",
    "标准问法", "标准问句", "主问题", "主问", "问题标题", "问题名称", "知识标题",
)  # fmt: skip
ANSWER_NAMES = ("answer", "reply", "response", "答案", "回答", "回复", "标准答案", "答案内容")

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


def bare_name(column: str) -> str:
    """Also without a note in brackets, such as (one on each line)."""
    return plain_name(_NOTE.sub("", column) or column)


def names_similar_questions(column: str) -> bool:
    return bool(_SIMILAR.fullmatch(bare_name(column)))


def similar_columns(columns: Sequence[str], text_column: str) -> list[str]:
    """A header that is merged over several columns leaves those after the first without a name."""
    found: list[str] = []
    of_questions = _QUESTION.search(plain_name(text_column))
    for before, column in zip(["", *columns], columns, strict=False):
        if (
            names_similar_questions(column)
            or (of_questions and _SIMILAR_TO_A_QUESTION.fullmatch(bare_name(column)))
            or (before in found and _UNNAMED.fullmatch(column))
        ):
            found.append(column)
    return found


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
