import dataclasses

import pytest

from headhunter_tf import limits
from headhunter_tf.data.checks import locate_errors, validate_question
from headhunter_tf.data.question import Fact, Option, Question
from headhunter_tf.errors import HeadhunterError

YES = Option("yes")


def test_question_at_all_limits_is_valid():
    largest_option = Option("o" * limits.MAX_OPTION_CHARS, (Fact("f" * limits.MAX_FACT_CHARS),) * limits.MAX_FACTS)
    question = Question("q" * limits.MAX_QUESTION_CHARS, (largest_option,) * limits.MAX_OPTIONS, answer=63)
    assert validate_question(question) is question


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"text": " "}, "the question is empty"),
        ({"text": None}, "must be text, not NoneType"),
        ({"context": "c" * limits.MAX_QUESTION_CHARS}, "with its context has 100,003 characters"),
        ({"concept": "\udc80"}, r"lone surrogate U\+DC80"),
        ({"options": (YES,)}, "at least 2 options"),
        ({"options": (YES,) * 65}, "has 65 options"),
        ({"options": (YES, Option(" "))}, "option 2 is empty"),
        ({"options": (YES, Option("o" * 10_001))}, "option 2 has 10,001 characters"),
        ({"options": (YES, Option("o", (Fact("f"),) * 65))}, "option 2 has 65 facts"),
        ({"options": (YES, Option("o", (Fact("f" * 10_001),)))}, "a fact of option 2 has 10,001"),
        ({"answer": 2}, "from 0 to 1"),
        ({"answer": -1}, "from 0 to 1"),
        ({"answer": "A"}, "from 0 to 1"),
        ({"answer": 1.0}, "from 0 to 1"),
    ],
)
def test_invalid_question_reports_cause_and_location(overrides, cause):
    question = dataclasses.replace(Question("Q?", (YES, Option("no"))), **overrides)
    with pytest.raises(HeadhunterError, match=f"^a.csv:7: .*{cause}"), locate_errors("a.csv", 7):
        validate_question(question)


def test_locate_errors_keeps_existing_location():
    with pytest.raises(HeadhunterError, match=r"^b\.csv:2: "), locate_errors("a.csv", 7):
        raise HeadhunterError("invalid", file="b.csv", line=2)
