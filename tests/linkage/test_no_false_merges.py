"""What `dedup` merges, and keeps apart, with no teacher and no trained matcher."""

import random
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest

from pairwright import api, load
from pairwright.linkage.conflicts import in_conflict
from tests.linkage.jobs import TEACHER, write_csv
from tests.loopback import model
from tests.support import BI, column

EN = "the customer asked our support team yesterday about the delivery of {} before the weekend"
ZH = "请问我昨天在你们官方旗舰店下单购买的{}什么时候可以安排发货呢"


def clusters(rows, names=None, **options):
    """Numbered in the order of the rows."""
    found = api.dedup(pd.DataFrame(rows, columns=names.split() if names else ["text"]), **options)["cluster"]
    return pd.factorize(found)[0].tolist()


DIFFERENT = [
    (EN, "order 20240117", "order 20240118"), (EN, "iPhone 15", "iPhone 15 256GB"),
    (EN, "a 256GB card", "a 256MB card"), (EN, "flat 12A", "flat 12B"), (EN, "Plan A", "Plan B"),
    (EN, "Plan A", "Plan"), (EN, "vitamin c", "vitamin"), (EN, "Rocky II", "Rocky III"),
    (EN, "part one", "part two"), (EN, "an XL shirt", "an XXL shirt"), (EN, "the ETC card", "the VIP card"),
    (EN, "what I want", "what I do not want"), (EN, "what I can use", "what I can't use"),
    (EN, "tea with sugar", "tea without sugar"), (EN, "a locked phone", "an unlocked phone"),
    (EN, "John A. Smith", "John B. Smith"), (EN, "Bob Lee Jr", "Bob Lee Sr"), (EN, "3 to 5", "5 to 3"),
    (EN, "block A, flat B", "block B, flat A"), (EN, "North Gate", "South Gate"),
    (ZH, "一号电池", "五号电池"), (ZH, "A座门卡", "B座门卡"),
    (ZH, "甲型", "乙型"), (ZH, "含糖饮料", "不含糖饮料"), (ZH, "etc卡", "vip卡"),
    (ZH, "教材上册", "教材下册"), (EN, "bowl xlvii", "bowl xlviii"), (EN, "ticket qxklmp", "ticket qxklmr"),
    (EN, "a 15 Pro", "a 15 Pro Max"), (ZH, "第Ⅱ代", "第Ⅲ代"), (ZH, "订单１２３", "订单１２４"),
]  # fmt: skip


@pytest.mark.parametrize("matcher", [None, "levenshtein"])
def test_a_number_a_code_a_letter_or_a_negation_keeps_texts_apart(matcher):
    for shape, a, b in DIFFERENT:
        assert clusters([shape.format(a), shape.format(b)], matcher=matcher) == [0, 1], (a, b)


def test_a_pretrained_encoder_is_guarded_too_and_still_finds_paraphrases():
    texts = [
        "How do I reset my password?",
        "How can I reset my password",
        EN.format("order 17"),
        EN.format("order 18"),
    ]
    assert clusters([*texts, "How do I change my email?"], matcher=BI) == [0, 0, 1, 2, 3]


def test_a_near_copy_has_no_other_word_and_no_other_direction():
    for a, b in (("a sofa", "a desk"), ("goods from Paris to Rome", "goods from Rome to Paris")):
        assert clusters([EN.format(a), EN.format(b)]) == [0, 1], (a, b)
    assert clusters([ZH.format("白色水壶"), ZH.format("黑色水壶")]) == [0, 1]


def test_copies_with_a_typo_or_another_spelling_merge():
    same = [
        ("Where is my parcel", "Where is my parcle"),
        (EN.format("the kettle"), EN.format("teh kettle")),
        (EN.format("a kettle"), EN.format("kettle")),
        (EN.format("what I don't want"), EN.format("what I do not want")),
        (EN.format("256 GB"), EN.format("256GB")),
        (ZH.format("二号电池"), ZH.format("2号电池")),
        (ZH.format("电热水壶"), ZH.format("电热水湖")),
    ]
    for texts in same:
        assert clusters(list(texts)) == [0, 0], texts


SMITH = ("John Smith", "12 Oak Street", "312-555-0100", "19.90", "2024-03-01 10:00")


@pytest.mark.parametrize(
    ("changes", "merged"),
    [
        ({0: "Jonh Smith"}, True), ({0: "SMITH, John"}, True), ({1: "12 Oak St"}, True), ({1: ""}, True),
        ({2: "N/A"}, True), ({2: "+1 (312) 555 0100"}, True), ({3: "24.50", 4: "2025-11-30 23:59"}, True),
        ({0: "Mary Smith"}, False), ({1: "14 Oak Street"}, False), ({1: "12 Elm Street"}, False),
        ({2: "312-555-0101"}, False), ({1: "900 Market Road", 2: ""}, False),
    ],
)  # fmt: skip
def test_whole_rows_are_compared_and_prices_times_and_gaps_forbid_nothing(changes, merged):
    other = [changes.get(place, value) for place, value in enumerate(SMITH)]
    assert clusters([SMITH, other], "name address phone price updated_at") == [0, int(not merged)]


def test_two_chinese_names_at_one_address_stay_apart_unless_they_sound_the_same():
    rows = [(name, "北京市海淀区中关村大街27号", "13800138000") for name in ("王小明", "王小红", "王晓明")]
    assert clusters(rows, "姓名 地址 电话") == [0, 1, 0]


def test_a_wrong_character_in_a_long_name_or_a_lost_zero_in_a_postcode_parts_nothing():
    rows = [
        ("北京华信科技有限公司", "中山路8号", "010-88886666"),
        ("北京华信科技有限公同", "中山路8号", "88886666"),
    ]
    assert clusters(rows, "名称 地址 电话") == [0, 0]
    assert clusters(
        [("Corner Deli", code, "4 Elm Ave") for code in ("02134", "2134.0")], "name zip street"
    ) == [0, 0]


def test_two_orders_of_the_same_thing_are_two_orders():
    assert clusters([(f"INV-{n}", "Acme Ltd", "kettle") for n in (7, 8)], "invoice_no customer item") == [
        0,
        1,
    ]


def test_payments_differ_by_amount_and_date_and_people_by_birth_date():
    payments = [
        ("Acme Trading Limited", *each)
        for each in (
            ("100", "2024-01-05"),
            ("100.00", "2024-01-05"),
            ("100", "2024-02-05"),
            ("250", "2024-01-05"),
        )
    ]
    assert clusters(payments, "payee amount date") == [0, 0, 1, 2]
    people = [("John Smith", "12 Oak Street", born) for born in ("1950-02-11", "1980-02-11")]
    assert clusters(people, "name address dob") == [0, 1]


@pytest.mark.parametrize("average_linkage", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_no_row_with_gaps_joins_two_that_conflict_and_the_fullest_row_represents(seed, average_linkage):
    chance = random.Random(seed)
    whole = [("Harbour Lights Bakery", f"{number} Quay Road", f"555-010{number}") for number in (1, 2, 3)]
    rows = [
        *whole,
        *((name, *(cell * (chance.random() < 0.4) for cell in rest)) for name, *rest in whole * 3),
    ]
    chance.shuffle(rows)
    marked = api.dedup(
        pd.DataFrame(rows, columns=["name", "address", "phone"]), average_linkage=average_linkage
    )
    for a, b in combinations(range(len(rows)), 2):
        if marked["cluster"][a] == marked["cluster"][b]:
            assert not in_conflict(rows[a], rows[b], ["text", "address", "phone"], as_copies=True)
    assert set(whole) <= {row for row, kept in zip(rows, marked["is_representative"], strict=True) if kept}


TOO_LITTLE = [
    ("Maya", "", "", ""), ("Maya", "", "", "Leeds"), ("N/A", "n/a", "-", "未知"), ("", "", "", "Leeds"),
    ("Leo", "Pike", "9.9E+17", "Leeds"), ("Leo", "Pike", "110101199003071000", "York"),
]  # fmt: skip


@pytest.mark.parametrize("taught", [False, True])
def test_rows_that_identify_nothing_are_no_exact_repeats(taught, provider, monkeypatch):
    monkeypatch.setattr(model, "is_match", lambda a, b: False)
    rows = [*TOO_LITTLE, *TOO_LITTLE, *[("Ruby", "Nash", "", "")] * 2]
    frame = pd.DataFrame(rows, columns=["first_name", "surname", "national_id", "city"])
    marked = api.dedup(frame, teacher=TEACHER if taught else None, explain=True)
    assert marked["cluster_size"].tolist() == [1] * 12 + [2, 2]
    assert set(marked["explanation"][:12]) == {"too little is known to tell that it is the same"}


def test_only_gold_joins_two_national_numbers_and_a_teacher_may_forgive_a_typo(provider, monkeypatch):
    monkeypatch.setattr(model, "is_match", lambda a, b: a[:10] == b[:10])
    numbers = ("QQ100001A", "QQ473920C", "QQ100010A", "")
    rows = [
        *((f"r{n}", "Leo Pike", each) for n, each in enumerate(numbers)),
        ("r4", "Ruby Nash", "QQ200002B"),
    ]
    found = clusters(rows, "id name national_id", teacher=TEACHER)
    assert found[0] == found[2] != found[1]
    gold = pd.DataFrame({"id_a": ["r0"], "id_b": ["r1"]})
    assert clusters(rows, "id name national_id", teacher=TEACHER, gold=gold)[:2] == [0, 0]


def test_a_list_of_placeholders_or_first_names_has_no_repeats():
    assert clusters(["N/A", "无", "Unknown customer"] * 2) == list(range(6))
    assert clusters([(1, "Maya"), (2, "Maya")], "id first_name") == [0, 1]
    assert clusters([("Maya", "", "")] * 2, "name email phone") == [0, 1]
    assert clusters([(1, "Acme"), (2, "Acme")], "id name") == [0, 0]


@pytest.mark.parametrize(
    ("names", "is_evidence"),
    [
        ("id name tax_id", True), ("编号 姓名 身份证号", True), ("row name national_id", True),
        ("id name member_id", True), ("sku name tax_id", True), ("uuid name id", False),
        ("tax_id name id", True), ("customer_id name id", True), ("序号 name customer_id", False),
    ],
)  # fmt: skip
def test_only_a_rows_own_key_is_left_out(names, is_evidence):
    rows = [("1", "Leo Pike", "QQ100001"), ("2", "Leo Pike", "QQ473920")]
    assert clusters(rows, names) == [0, int(is_evidence)]


@pytest.mark.parametrize("text", ["text", "问题", "Question"])
def test_a_log_is_compared_by_its_text(text):
    rows = [("u1", "花呗怎么还款", "09:00"), ("u2", "花呗怎么还款", "17:30"), ("u1", "借呗额度", "09:00")]
    assert clusters(rows, f"user {text} time") == [0, 0, 1]


def test_a_marked_file_gives_the_same_clusters_again_and_repeated_ids_do_no_harm(cli):
    rows = [
        {"id": "101.0", "name": name, "city": "Leeds"}
        for name in ("Steel Kettle Co", "Steel Kettle Co.", "Oak Desk")
    ]
    source = write_csv("0.csv", rows)
    for number in (1, 2, 3):
        assert cli("dedup", source, "--explain", "-o", source := f"{number}.csv").code == 0
        assert pd.read_csv(source)["cluster"].tolist() == [1, 1, 2]


def test_the_explanation_names_the_conflict(cli):
    write_csv("in.csv", [{"text": EN.format(f"order {number}")} for number in (17, 18)])
    assert cli("dedup", "in.csv", "--explain", "-o", "out.jsonl").code == 0
    assert (
        column(Path("out.jsonl"), "explanation")
        == ["they differ in a number, a code, a name or a negation"] * 2
    )


@pytest.mark.parametrize("kind", ["tfidf", "bm25", "jaccard", "vsm", "levenshtein"])
def test_field_names_are_not_shared_text(kind):
    left, right = (
        {"customer_name": "ana", "billing_city": "rome"},
        {"customer_name": "tux", "billing_city": "kyiv"},
    )
    (matcher := load(kind)).save("saved")
    for each in (matcher, load("saved")):
        assert each.score([(left, right)]).scores == load(kind).score([("ana | rome", "tux | kyiv")]).scores


def test_a_lexical_matcher_that_was_saved_with_its_field_names_keeps_them():
    pair = [({"customer_name": "ana"}, {"customer_name": "tux"})]
    saved = load(Path(__file__).parents[1] / "stored/version_1/bm25")
    assert saved.score(pair).scores == saved.score([("customer_name: ana", "customer_name: tux")]).scores > 0
