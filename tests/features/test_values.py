import math
import random
from datetime import date

import pytest

from pairwright.core.numerals import to_digits
from pairwright.features.field_types import amount_of, days_of, field_type
from pairwright.features.values import ValueCache, prepare, syllables


@pytest.mark.parametrize(
    ("text", "digits"),
    [
        ("四零四室", "404室"),
        ("四百零四", "404"),
        ("二〇二四年十二月", "2024年12月"),
        ("幺三八", "138"),
        ("一百二", "120"),
        ("两万三", "23000"),
        ("一亿二千万", "120000000"),
        ("壹佰贰拾叁", "123"),
        ("1.5万元", "15000元"),
        ("3千克", "3千克"),
        ("百度万达", "百度万达"),
        ("陆家嘴陆号", "陆家嘴6号"),
        ("404一楼", "404 1楼"),
    ],
)
def test_chinese_numerals_become_digits(text, digits):
    assert to_digits(text) == digits


def test_any_number_written_with_units_is_read_back():
    rng = random.Random(0)
    for number in (rng.randrange(1, 10 ** rng.randint(1, 5)) for _ in range(500)):
        parts = zip(f"{number:05}", ["万", "千", "百", "十", ""], strict=True)
        spelled = "".join("零" if d == "0" else "零一二三四五六七八九"[int(d)] + unit for d, unit in parts)
        assert to_digits(spelled.strip("零").replace("零零", "零")) == str(number)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ＤＳＣ－Ｗ１２０", "dsc w120"),
        ("Café Müller", "cafe muller"),
        ("3号楼404", "三号楼四零四"),
        ("1,100 watts", "1100 Watts"),
        ("60612.0", "60612"),
        ("a\u200bb\ud83d", "ab"),
        ("—", ""),
    ],
)
def test_spellings_of_one_value_are_prepared_alike(one, other):
    assert prepare(one).compact == prepare(other).compact
    assert prepare(one).numbers == prepare(other).numbers


@pytest.mark.parametrize("text", ["dsc-w120/p", "DSC.W120P", "索尼DSC–W120P相机", "(dscw120 / p) on 47th st"])
def test_a_code_is_found_however_it_is_punctuated(text):
    assert prepare(text).codes == "dscw120p"


def test_homophones_traditional_forms_and_digits_sound_alike():
    assert syllables("华信3") == syllables("華芯三") == ["hua", "xin", "san"]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("$1,299.00", 1299),
        ("1.299,50 €", 1299.5),
        ("-3", -3),
        ("￥三十五元", 35),
        ("2.5 kg", 2.5),
        ("1e3", 1000),
    ],
)
def test_numbers_are_read(text, number):
    assert amount_of(prepare(text).folded) == number


@pytest.mark.parametrize("text", ["", "nan", "inf", "1.2.3", "12 main street", "312-555-1234", "1999.10x5"])
def test_other_text_is_no_number_and_no_date(text):
    assert math.isnan(amount_of(text))
    assert math.isnan(days_of(text)[0])


@pytest.mark.parametrize(
    "text",
    [
        "2021-03-04",
        "2021-03-04T10:00:00",
        "20210304",
        "3/4/2021",
        "4.3.21",
        "March 4th, 2021",
        "04-Mar-21",
        "二〇二一年三月四日",
    ],
)
def test_dates_are_read(text):
    assert date(2021, 3, 4).toordinal() in days_of(prepare(text).folded)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["20.0", "", "$1,299", "3", "8.5", "n/a"], "number"),
        (["1999", "2003", ""], "number"),
        (["2020-01-05", "2021年3月4日"], "date"),
        (["13800138000", "13900139000"], "code"),
        (["(312) 555-0100", "312-555-0199"], "code"),
        (["AB-1234", "x99"], "code"),
        (["1 N Ogden Ave", "10 S Kedzie Ave"], "text"),
        (["人民路8号", "Nike"], "chinese"),
        (["", ""], "text"),
    ],
)
def test_a_field_s_type_is_found_from_its_values(values, kind):
    assert field_type([prepare(value) for value in values]) == kind


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(ValueCache, "CAPACITY", 1000)
    cache = ValueCache()
    for number in range(100):
        assert cache[f"item {number}"].numbers == str(number)
        assert len(cache) <= 10
