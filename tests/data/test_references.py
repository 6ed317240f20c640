import pytest

from headhunter_tf.data.question import Option, Question
from headhunter_tf.data.references import expand_option_references


def expand_options(text, *options):
    return [option.text for option in expand_option_references(Question(text, tuple(map(Option, options)))).options]


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("Both A and B", "cats and dogs"),
        ("a & c", "cats and owls"),
        ("(A) or (C)", "cats or owls"),
        ("A, B, and C are correct.", "cats, dogs and owls"),
        ("neither A nor B", "neither cats nor dogs"),
        ("All of the above.", "cats, dogs and owls"),
        ("none of these", "neither cats nor dogs nor owls"),
    ],
)
def test_reference_expands_to_option_texts(reference, expected):
    assert expand_options("A farm keeps what?", "cats", "dogs", "owls", reference) == ["cats", "dogs", "owls", expected]


def test_quantifier_references_exclude_each_other():
    assert expand_options("Which?", "all of these", "cats", "dogs", "none of the above") == [
        "cats and dogs",
        "cats",
        "dogs",
        "neither cats nor dogs",
    ]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("What is in liver?", ["iron", "fibre", "vitamins A and B"]),
        ("Which vitamins are in liver?", ["none", "only K", "A and B"]),
        ("Who can give to AB?", ["O", "A", "A and B"]),
        ("Which of the points A, B and C touch?", ["no two", "every one", "A and B"]),
        ("Which?", ["A and B", "B and C", "A and C"]),
        ("Which?", ["cats", "dogs", "A and D"]),
        ("Which?", ["cats", "dogs", "owls", "both of these"]),
        ("How many?", ["some", "above", "all", "none", "any other"]),
    ],
)
def test_ambiguous_reference_is_unchanged(text, options):
    assert expand_options(text, *options) == options
