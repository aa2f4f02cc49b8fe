"""A value means the same however it is spelled."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright.tables.values import normal_form, normal_forms, settler

SPELLINGS = [
    (
        "date",
        "2023-03-24",
        ["March 24, 2023", "24/03/2023", "3/24/23", "24.03.2023", "24-Mar-23", "20230324"],
    ),
    ("date", "2023-03-04", ["2023年3月4日", "二〇二三年三月四日", "Sat, 4th of March 2023", "2023/3/4 0:00"]),
    ("date", "2023-03-04 15:30:00", ["2023-03-04T15:30:00Z", "March 4, 2023 3:30 PM", "2023年3月4日15:30"]),
    ("date", "2023-03", ["March 2023", "2023年3月", "03/2023"]),
    (
        "number",
        "2400.5",
        ["2,400.50", "2 400,50 €", "2'400.50", "CHF 2400.50", "₹2400.50", "2.400,5", "２４００.５"],
    ),
    ("number", "2400", ["2400.0", "2.4k", "两千四百元", "0.24万", "$2,400.00", "2400 dollars", "2.4e3"]),
    ("number", "1234567", ["1.234.567", "12,34,567", "1 234 567"]),
    ("number", "-35", ["(35.00)", "-$35", "$-35", "−35"]),
    ("number", "2500 g", ["2.5 kg", "2,5kg", "5斤", "2.5公斤", "2500 grams"]),
    ("number", "454 g", ["1 lb", "16 oz"]),
    ("code", "13800138000", ["+86 138 0013 8000", "138-0013-8000", "008613800138000", "13800138000.0"]),
    ("code", "3128675309", ["+1 (312) 867-5309", "1-312-867-5309", "312.867.5309"]),
    ("code", "2071234567", ["020 7123 4567", "+44 (0)20 7123 4567", "0044 20 7123 4567"]),
    ("code", "2134", ["02134", "2134.0"]),
    ("text", "oil 250 ml", ["oil 0.25 L", "oil 250ML", "oil 25 cl", "oil 0,25 litres"]),
    ("text", "paid 2023-03-04", ["paid March 4, 2023", "paid 4 Mar 2023", "paid 2023/3/4"]),
    ("chinese", "华丰大米5000 g", ["華豐大米5公斤", "华丰大米10斤"]),
]


@pytest.mark.parametrize(("kind", "normal", "spellings"), SPELLINGS, ids=[each[1] for each in SPELLINGS])
def test_all_spellings_have_one_normal_form(kind, normal, spellings):
    assert {text: normal_forms(text, kind) for text in [normal, *spellings]} == dict.fromkeys(
        [normal, *spellings], (normal,)
    )


@pytest.mark.parametrize("text", ["KX-200L", "18-55mm lens", "32 inch TV", "route 66 motel", "v1.2.3 l"])
def test_a_code_or_a_range_in_a_text_is_no_quantity(text):
    assert normal_form(text, "text") == text


@pytest.mark.parametrize("kind", ["number", "date"])
@pytest.mark.parametrize(
    "text", ["on request", "1.2.3", "12 main street", "2023-13-04", "31/02/2023", "1,2,3"]
)
def test_what_is_no_value_is_not_read(text, kind):
    assert normal_forms(text, kind) == ()


@pytest.mark.parametrize(
    ("kind", "text", "others", "forms"),
    [
        ("date", "03/04/2023", ["25/04/2023"], ("2023-04-03",)),
        ("date", "03/04/2023", ["04/25/2023", "2023-01-01"], ("2023-03-04",)),
        ("date", "03/04/2023", ["04/25/2023", "25/04/2023"], ("2023-03-04", "2023-04-03")),
        ("date", "03/04/2023", [], ("2023-03-04", "2023-04-03")),
        ("number", "2.400", ["19,99"], ("2400",)),
        ("number", "2.400", ["19.99"], ("2.4",)),
        ("number", "2,400", ["17"], ("2400", "2.4")),
    ],
)
def test_a_column_settles_an_ambiguous_value_and_keeps_its_spelling(kind, text, others, forms):
    settled = settler(lambda: [text, *others])(text)
    assert settled == text and normal_forms(settled, kind) == forms


@given(st.dates(date(1000, 1, 1), date(2199, 12, 31)), st.sampled_from(["%d/%m/%Y", "%m-%d-%Y", "%b %d, %Y"]))
def test_any_day_is_among_its_readings(day, layout):
    assert day.isoformat() in normal_forms(day.strftime(layout), "date")


@given(
    st.text("0123456789.,-/ +e:年月kKlL$", max_size=14), st.sampled_from(["date", "number", "code", "text"])
)
def test_no_text_fails_and_a_normal_number_or_date_is_among_its_own_readings(text, kind):
    for form in normal_forms(text, kind):
        assert kind in ("code", "text") or len(form) > 60 or form in normal_forms(form, kind)
