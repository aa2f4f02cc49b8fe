import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright.llm_match.answer import Answer
from pairwright.llm_match.reading import read_answer, split_packed

VOCABULARIES = [{"Yes": 1, "No": 0}, {"是": 1, "否": 0}, {"相同": 1, "不同": 0}]
MATCHES = [
    "Yes",
    "yes.",
    "**Yes**",
    "Answer: Yes",
    "Yes, they match.",
    "是",
    "是的。",
    "相同",
    "答案：相同",
    "匹配",
    *(
        "Output: Yes",
        "**Result:** yes",
        "输出：是",
        "判断结果：相同",
        "答：是",
        '{"output": "Yes"}',
        "Yes\nResult: fine",
    ),
]
NON_MATCHES = [
    *("Output: No", "Match: No", "Response:\nNo", "结果：不同"),
    *("No", "NO!", "No match", "not the same", "They are not the same.", "They aren't similar", "Different"),
    *("否", "不是", "不同", "不相同", "不匹配", "两句话的意思不相同。", "<think>Yes?</think>No"),
]
UNREADABLE = [
    "",
    "Maybe",
    *("Output:", "No. Output: Yes", "Different: Yes", "Output: Yes. No."),
    "Yes. No.",
    "Yes or No",
    "Not sure",
    "Nothing",
    "Yesterday",
    "是否相同",
    "<think>Yes",
    "相同点很少",
]


def label(reply, answers):
    verdict = read_answer(Answer(text=reply), answers, with_reason=False)
    return verdict and int(verdict.probabilities[1])


@pytest.mark.parametrize("answers", VOCABULARIES, ids=lambda answers: "/".join(answers))
def test_replies_are_read_whatever_words_were_asked_for(answers):
    expected = dict.fromkeys(MATCHES, 1) | dict.fromkeys(NON_MATCHES, 0) | dict.fromkeys(UNREADABLE)
    assert {reply: label(reply, answers) for reply in expected} == expected


@given(st.sampled_from(NON_MATCHES), st.sampled_from([". ", ", ", "\n", "。"]), st.text(max_size=30))
def test_no_ending_turns_a_denial_into_a_match(denial, stop, ending):
    assert label(denial + stop + ending, VOCABULARIES[0]) != 1


def test_a_template_whose_yes_means_different_accepts_only_its_own_words():
    reversed_sense = {"Yes": 0, "No": 1}
    assert [label(reply, reversed_sense) for reply in ("Yes", "No", "same")] == [0, 1, None]


def test_spellings_of_a_word_pool_their_probability():
    choices = [("Yes", -1.0), (" yes", -1.0), ("No", -1.0), ("Hmm", -9999.0)]
    verdict = read_answer(Answer(text="Yes", tokens=[("Yes", choices)]), VOCABULARIES[0], with_reason=False)
    assert verdict.probabilities[1] == pytest.approx(2 / 3)


@pytest.mark.parametrize("reply", ["1. Yes", "1. Yes\n3. No", "2. No\n1. Yes", "1. Yes\n2. Maybe", "Yes\nNo"])
def test_a_packed_reply_must_line_up(reply):
    assert split_packed(reply, 2, VOCABULARIES[0]) is None
    assert split_packed("Here:\n1. Yes\n2) No", 2, VOCABULARIES[0]) == ["Yes", "No"]
