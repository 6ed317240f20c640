import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from headhunter_tf.tasks.multiple_choice.config import FactSelectionConfig
from headhunter_tf.tasks.multiple_choice.fact_selection import select_facts
from headhunter_tf.tasks.multiple_choice.spans import ABSENT, TokenSpans
from tests.tasks.multiple_choice.word_vocabulary import PIECES, STEM_TABLE, encode_text

TEXTS = st.lists(st.sampled_from(PIECES[2:]), min_size=1, max_size=5).map(" ".join)


def select_fact_texts(question, option, facts, count):
    """Returns the selected `facts`, in which None is padding, and asserts that the returned spans refer to them."""
    texts = (question, option, *facts)
    ids = [token_id for text in texts for token_id in encode_text(text or "")]
    lengths = [ABSENT if text is None else len(encode_text(text)) for text in texts]
    spans = TokenSpans.from_lengths(tf.constant(ids), tf.constant([lengths]), len(facts))
    selection = select_facts(spans, STEM_TABLE, count, FactSelectionConfig())
    selected = [facts[index] for index in selection.fact_indices[0, 0].numpy() if index >= 0]
    ranges = zip(selection.spans.starts[0, 0].numpy(), selection.spans.lengths[0, 0].numpy(), strict=True)
    selected_ids = [ids[start : start + length] for start, length in ranges if length >= 0]
    assert selected_ids == [encode_text(text) for text in (question, option, *selected)]
    return selected


@pytest.mark.parametrize(
    ("option", "facts", "expected"),
    [
        ("fridge", ["fridge hum", "the fridge is cool"], ["the fridge is cool"]),
        ("fridge", ["milk cool", "fridge milk"], ["fridge milk"]),
        ("ice box", ["box milk", "the ice box is milk"], ["the ice box is milk"]),
        (
            "fridge",
            ["fridge kept milk", "fridge kept milk .", "fridge is cool"],
            ["fridge kept milk", "fridge is cool"],
        ),
    ],
)
def test_selected_facts_match_option_and_unmatched_question_words(option, facts, expected):
    assert select_fact_texts("milk is kept cooling", option, facts, len(expected)) == expected


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(TEXTS, TEXTS, st.lists(st.none() | TEXTS, min_size=1, max_size=7), st.integers(1, 4))
def test_selection_has_maximum_size_and_is_invariant_to_fact_order(question, option, facts, count):
    selected = select_fact_texts(question, option, facts, count)
    assert len(selected) == min(count, np.count_nonzero(facts))
    assert select_fact_texts(question, option, facts[::-1], count) == selected
