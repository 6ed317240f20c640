import pytest

from headhunter_tf.data.question import Option, Question
from headhunter_tf.data.splits import remove_overlap, split_train_dev
from headhunter_tf.errors import HeadhunterError


def create_question(text, options="xy", **fields):
    return Question(text, tuple(map(Option, options)), **fields)


QUESTIONS = [create_question(f"Question {number}?") for number in range(50)]


def test_split_size_matches_fraction_and_is_order_invariant():
    train, dev = split_train_dev(QUESTIONS, 0.2)
    assert len(dev) == 10
    assert train == [question for question in QUESTIONS if question not in dev]
    assert split_train_dev(QUESTIONS[::-1], 0.2) == (train[::-1], dev[::-1])


def test_duplicates_share_a_split():
    train, dev = split_train_dev(
        QUESTIONS + [create_question(question.text.upper(), "yx") for question in QUESTIONS], 0.3
    )
    assert len(dev) == 30
    assert not {question.text.lower() for question in train} & {question.text.lower() for question in dev}


@pytest.mark.parametrize("dev_fraction", [0.001, 0.999])
def test_both_splits_are_non_empty(dev_fraction):
    assert [len(split) for split in split_train_dev(QUESTIONS[:2], dev_fraction)] == [1, 1]


@pytest.mark.parametrize(
    ("questions", "dev_fraction", "cause"),
    [(QUESTIONS[:1] * 3, 0.5, "at least 2 distinct"), (QUESTIONS, 1, "between 0 and 1")],
)
def test_invalid_split_is_rejected(questions, dev_fraction, cause):
    with pytest.raises(HeadhunterError, match=cause):
        split_train_dev(questions, dev_fraction)


def test_overlap_requires_same_prompt_and_option_set():
    expected = [
        create_question("What is 2-3?"),
        create_question("What is 2+3?", "xz"),
        create_question("What is 2+3?", context="So."),
    ]
    train = [create_question("what  is 2+3", "YX", id="other"), *expected]
    assert remove_overlap(train, [create_question("What is 2+3?")]) == expected
