import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from headhunter_tf.tasks.multiple_choice.layout import Layout
from headhunter_tf.tasks.multiple_choice.spans import TokenSpans

CLS, SEP = 1000, 1001


def create_spans(*questions):
    """A question is (length, [(option length, [fact lengths]), ...]). Token ids are consecutive from 0."""
    option_count = max(len(options) for _, options in questions)
    fact_count = max(1, *(len(facts) for _, options in questions for _, facts in options))
    lengths = np.full((len(questions), 1 + option_count * (1 + fact_count)), -1, np.int32)
    for question_index, (length, options) in enumerate(questions):
        row = [length]
        for option, facts in options:
            row += [option, *facts, *[-1] * (fact_count - len(facts))]
        lengths[question_index, : len(row)] = row
    return TokenSpans.from_lengths(
        tf.range(np.maximum(lengths, 0).sum(), dtype=tf.int32), tf.constant(lengths), fact_count
    )


def create_layout(layout_name, question_tokens=64, fact_tokens=16, max_positions=128):
    return Layout(layout_name, CLS, SEP, question_tokens, fact_tokens, max_positions)


def get_rows(batch, name="token_ids"):
    lengths = (batch["attention_group_ids"].numpy() >= 0).sum(axis=1)
    return [row.tolist() for row in np.split(batch[name].numpy(), np.cumsum(lengths)[:-1])]


EXAMPLE = (2, [(1, [2, 1]), (1, [])])


def test_cross_encoder_has_row_per_fact_and_per_option_without_facts():
    batch = create_layout("cross_encoder").create_batch(create_spans(EXAMPLE))
    assert get_rows(batch) == [
        [CLS, 0, 1, SEP, 2, SEP, 3, 4, SEP],
        [CLS, 0, 1, SEP, 2, SEP, 5, SEP],
        [CLS, 0, 1, SEP, 6, SEP],
    ]
    assert get_rows(batch, "positions") == [list(range(length)) for length in (9, 8, 6)]
    assert get_rows(batch, "type_ids")[1] == [0, 0, 0, 0, 1, 1, 1, 1]
    assert batch["cls_indices"].numpy().tolist() == [[[0, 1], [2, -1]]]


def test_shared_prefix_has_row_per_option_with_cross_encoder_positions():
    batch = create_layout("shared_prefix").create_batch(create_spans(EXAMPLE))
    assert get_rows(batch) == [[0, 1, SEP, 2, SEP, CLS, 3, 4, CLS, 5], [0, 1, SEP, 6, SEP, CLS]]
    assert get_rows(batch, "positions") == [[1, 2, 3, 4, 5, 0, 6, 7, 0, 6], [1, 2, 3, 4, 5, 0]]
    assert batch["attention_group_ids"].numpy().tolist() == [
        [0, 0, 0, 0, 0, 1, 1, 1, 2, 2],
        [0, 0, 0, 0, 0, 1, -1, -1, -1, -1],
    ]
    assert batch["cls_positions"].numpy().tolist() == [[5, 8], [5, -1]]


def test_concatenated_has_all_facts_in_one_sequence():
    batch = create_layout("concatenated").create_batch(create_spans(EXAMPLE))
    assert get_rows(batch) == [[CLS, 0, 1, SEP, 2, SEP, 3, 4, SEP, 5, SEP], [CLS, 0, 1, SEP, 6, SEP]]
    assert get_rows(batch, "positions") == [list(range(11)), list(range(6))]


def test_bi_encoder_has_question_once_and_substitutes_option_for_missing_facts():
    batch = create_layout("bi_encoder").create_batch(create_spans(EXAMPLE))
    assert get_rows(batch) == [[CLS, 0, 1, SEP], [CLS, 2, SEP, CLS, 3, 4, SEP, CLS, 5, SEP], [CLS, 6, SEP]]
    assert get_rows(batch, "positions")[1] == [0, 1, 2, 0, 1, 2, 3, 0, 1, 2]
    assert batch["attention_group_ids"][1].numpy().tolist() == [1, 1, 1, 2, 2, 2, 2, 3, 3, 3]
    assert batch["cls_indices"].numpy().tolist() == [[[0, 3, 4, 5], [0, 6, 6, -1]]]


def test_concatenated_without_facts_is_standard_multiple_choice_input():
    assert get_rows(create_layout("concatenated").create_batch(create_spans(EXAMPLE).limit_facts(0))) == [
        [CLS, 0, 1, SEP, 2, SEP],
        [CLS, 0, 1, SEP, 6, SEP],
    ]


def test_long_question_is_truncated_from_left_and_keeps_option_and_fact():
    spans, layout = create_spans((20, [(3, [5, 2])])), create_layout("cross_encoder", question_tokens=10, fact_tokens=4)
    assert get_rows(layout.create_batch(spans))[0] == [CLS, 16, 17, 18, 19, SEP, 20, 21, 22, SEP, 23, 24, 25, SEP]
    assert layout.count_truncated(spans).numpy().tolist() == [[1, 0, 1]]


@pytest.mark.parametrize("layout_name", ["shared_prefix", "cross_encoder", "concatenated", "bi_encoder"])
@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 40),
            st.lists(st.tuples(st.integers(1, 30), st.lists(st.integers(0, 12), max_size=5)), min_size=1, max_size=4),
        ),
        min_size=1,
        max_size=3,
    )
)
def test_batch_fits_max_positions_keeps_options_and_matches_token_count(layout_name, questions):
    layout, spans = (
        create_layout(layout_name, question_tokens=24, fact_tokens=8, max_positions=32),
        create_spans(*questions),
    )
    batch = layout.create_batch(spans)
    assert batch["positions"].numpy().max() < 32
    assert (
        len(batch["token_ids"])
        == layout.count_tokens(spans).numpy().sum()
        == (batch["attention_group_ids"].numpy() >= 0).sum()
    )
    has_option = spans.lengths.numpy()[..., 1] >= 0
    assert set(spans.starts.numpy()[..., 1][has_option]) <= set(batch["token_ids"].numpy())
    np.testing.assert_array_equal((batch["cls_indices"].numpy() >= 0).any(axis=2), has_option)


def test_oversized_shared_prefix_row_truncates_facts_equally():
    batch = create_layout("shared_prefix", 410, 102, 512).create_batch(create_spans((500, [(5, [200] * 63)])))
    assert 1985 < batch["attention_group_ids"].shape[1] <= 2048
    assert len(set(np.bincount(batch["attention_group_ids"][0])[1:])) == 1
