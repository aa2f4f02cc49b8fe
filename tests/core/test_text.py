import random

import pytest

from pairwright.core.text import canonical, is_blank

DIFFERENT = [
    ("2.5 mm", "25 mm", "2,5 mm", "2-5 mm", "2/5 mm", "2:5 mm", "2*5 mm", "2^5 mm", ".25 mm"),
    ("C++ book", "C# book", "C book", "C+ book"),
    ("-18", "18", "+18", "±18", "18+", "18%", "18‰", "18°", "#18", "1 8", "$18", "€18", "-$18"),
    ("温度-18度", "温度18度", "温度１．８度"),
    ("x < 5", "x > 5", "x = 5", "x != 5", "x ≤ 5", "x 5"),
    ("grade A+", "grade A-", "grade A", "grade A*"),
    ("AB-型血", "AB+型血", "AB型血"),
    ('5" nail', "5' nail", "5 nail"),
    ("10²", "102"),
    ("1½ cups", "11/2 cups"),
    ("1e-5", "1e5"),
    ("learn .NET", "learn net"),
    ("好👍", "好👎"),
    ("कि", "का"),
    (":)", ":(", "?"),
]
SAME = [
    ("How do I pay?", "how do i pay", "HOW  DO I PAY ?!", "How do I\u200b pay.", "How\tdo I pay…"),
    ("怎么退款？", "怎么 退款", "怎么退款。", "“怎么退款”", "怎么退款~", "怎么——退款"),
    ("Ｃ＋＋ ２．５", "c++ 2.5", "C ++ 2.5."),
    ("−18 ℃", "-18°C", "－１８℃", "(-18 °C)"),
    ("3-5 days", "3 - 5 days", "3–5 days", "3—5 days"),
    ("1,000 m", "1000m"),
    ("½", "1/2"),
    ("COVID-19 e-mail", "covid 19 email", "COVID19, e mail"),
    ("iPhone 15, 128 GB", "iPhone 15 (128GB)", '"iPhone 15" 128 GB', "iPhone™ 15 128 GB"),
    ("No. 5", "no.5", "No 5"),
    ("it's the 90's", "It’s the 90s"),
    ("?", "？", " ? "),
]


@pytest.mark.parametrize("texts", DIFFERENT, ids=range(len(DIFFERENT)))
def test_symbols_that_change_the_meaning_count(texts):
    assert len({canonical(text) for text in texts}) == len(texts)


@pytest.mark.parametrize("texts", SAME, ids=range(len(SAME)))
def test_case_width_spacing_and_sentence_punctuation_do_not_count(texts):
    assert len({canonical(text) for text in texts}) == 1


def test_any_text_equals_itself_in_capitals_at_full_width_and_as_a_question():
    generator = random.Random(0)
    for _ in range(2000):
        text = "x" + "".join(generator.choices("ab15 .,-+#%/:'\"退款", k=generator.randrange(12)))
        wide = "".join(chr(ord(char) + 0xFEE0) if "!" <= char <= "~" else char for char in text)
        assert canonical(text) == canonical(text.upper()) == canonical(wide) == canonical(f" {text}? ")


def test_invisible_characters_alone_are_blank():
    assert all(map(is_blank, ["", " \t\n\u3000\xa0", "\u200b\u200d", "\ufeff \u2060\xad", "\u3164\ufe0f"]))
    assert not any(map(is_blank, ["a", "\u200b好", "?", "👍", " 0 "]))
