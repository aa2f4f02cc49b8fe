"""The names that columns usually have."""

import re
from collections.abc import Iterable, Sequence
from itertools import product

from pairwright.core.text import letters

_NUMBERED = ("text", "sentence", "sent", "question", "query", "title", "name", "string", "s", "q")
_NUMBERED_ZH = ("文本", "句子", "问题", "问句", "语句", "标题", "名称", "商品")
_ENDINGS = (("a", "b"), ("1", "2"), ("left", "right"), ("一", "二"))
_SECOND_TO_A_QUERY = ("sentence", "answer", "passage", "document", "doc", "candidate", "title", "faq")
_SECOND_TO_A_QUERY_ZH = ("标准问题", "答案", "文档", "段落")

ANCHORS = ("anchor", "query", "question", "sent0", "sentence", "text", "问题", "查询")
POSITIVES = ("positive", "positives", "pos", "positivepassages", "sent1", "正例", "正样本")
NEVER_TEXTS = [(stem + a, stem + b) for stem in _NUMBERED + _NUMBERED_ZH for a, b in _ENDINGS]

TEXT_NAMES = [
    *NEVER_TEXTS,
    *((query, second) for query in ("query", "question") for second in _SECOND_TO_A_QUERY),
    *((query, second) for query in ("问题", "用户问题", "查询") for second in _SECOND_TO_A_QUERY_ZH),
    *product(("anchor", "query", "question"), ("positive", "pos")),
    *product(("问题", "查询"), ("正例", "正样本")), ("sent0", "sent1"),
    ("1string", "2string"), ("premise", "hypothesis"), ("left", "right"), ("a", "b"),
    ("前提", "假设"), ("标准问", "相似问"), ("用户问", "标准问"),
]  # fmt: skip
LABEL_NAMES = (
    "label", "labels", "goldlabel", "gold", "isduplicate", "ismatch", "match", "issimilar", "quality",
    "clericalmatchscore",
    "标签", "标注", "是否匹配", "是否相似", "是否相同", "是否重复",
)  # fmt: skip
GRADE_NAMES = (
    "score", "grade", "similarity", "similarityscore", "relatednessscore", "relevance", "rating",
    "分数", "得分", "评分", "打分", "相似度",
)  # fmt: skip
LONE_TEXT_NAMES = {
    "texts",
    "content",
    "内容",
    "用户问题",
    "标准问",
    "标准问题",
    *_NUMBERED,
    *_NUMBERED_ZH,
} - {"s", "q"}
RECORD_NAMES = ("name", "title", "名称", "标题", "商品")
"""Texts that name a thing, which its other fields then describe."""
ID_NAMES = ("id", "faqid", "entryid", "编号")
INTENT_NAMES = ("intent", "intentname", "意图", "意图名称")
GROUP_NAMES = ("group", "queryid", "questionid", "qid", "分组")
KNOWN = {name for names in TEXT_NAMES for name in names if name not in ("positive", "pos")} | set(LABEL_NAMES)
_TEMPLATE_NOTE = re.compile(
    r"[(（\[【][^()（）]{0,40}(必填|选填|可空|可选|required|optional)[^()（）]{0,80}[)）\]】]\W*$",
    re.IGNORECASE,
)
_HEADER_WORDS = (
    "user customer client visitor product item company ticket search chat input raw original message msg "
    "text content body question query queries utterance comment review feedback description desc subject "
    "title name sentence keyword address category answer reply price brand sku code date time id "
    "用户 客户 顾客 访客 买家 商品 产品 公司 企业 工单 搜索 聊天 对话 原始 标准 消息 留言 咨询 "
    "评论 评价 反馈 投诉 提问 问题 问句 问法 文本 内容 正文 描述 标题 名称 句子 关键词 地址 "
    "类别 分类 答案 回复 价格 品牌 日期 时间 序号 编号"
)
_MADE_OF_HEADER_WORDS = re.compile(f"(({'|'.join(_HEADER_WORDS.split())})s?){{1,3}}")
ID_LIKE = re.compile(r"[A-Za-z_-]{0,8}[\d._-]+|[0-9a-f-]{16,}")
_NAME_LIKE = re.compile(r"[\w #./*()（）-]{1,30}")


def plain_name(cell: str) -> str:
    """Without case, punctuation, or a template's note such as (required)."""
    return letters(_TEMPLATE_NOTE.sub("", cell) or cell)


def by_plain_name(columns: Sequence[str]) -> dict[str, str]:
    return {plain_name(column): column for column in reversed(columns)}


def usual_column(columns: Sequence[str], names: Iterable[str]) -> str | None:
    """The column that has the first of these plain names."""
    by_name = by_plain_name(columns)
    return next((by_name[name] for name in names if name in by_name), None)


def is_name_like(cell: str) -> bool:
    return bool(_NAME_LIKE.fullmatch(cell) or _TEMPLATE_NOTE.search(cell))


def sounds_like_a_header(cells: list[str]) -> bool:
    """Whether most cells are made of words that head columns, such as 消息内容 or "Customer message"."""
    filled = [cell for cell in cells if cell]
    usual = sum(bool(_MADE_OF_HEADER_WORDS.fullmatch(letters(c)) or _TEMPLATE_NOTE.search(c)) for c in filled)
    return 2 * usual > len(filled) and all(map(is_name_like, filled))


def names_an_id(column: str) -> bool:
    return bool(re.search(r"((^|[\W_])(?i:q?id)|[a-z]I[dD]|编号)[\W_]?[12ab]?$", column))
