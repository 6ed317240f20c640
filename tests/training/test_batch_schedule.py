import numpy as np
import pytest

from headhunter_tf.training.batch_schedule import MicrobatchSpec, create_evaluation_schedule, create_training_schedule

TOKEN_COUNTS = np.random.default_rng(0).integers(200, 450, 103)
SINGLE_BATCH = MicrobatchSpec(microbatch_count=1, replica_count=1, size=12, balance_tokens=False)


def create_schedule(spec=SINGLE_BATCH, update_size=12, seed=1, epochs=2):
    return create_training_schedule(TOKEN_COUNTS, update_size, epochs, seed, spec)


def get_step_examples(schedule):
    return [sorted(step[step >= 0]) for step in schedule]


@pytest.mark.parametrize("spec", [(3, 1, 4, False), (3, 2, 2, False), (3, 1, 5, False), (2, 2, 3, True)])
def test_step_examples_are_independent_of_microbatch_spec(spec):
    assert get_step_examples(create_schedule(MicrobatchSpec(*spec))) == get_step_examples(create_schedule())


def test_each_epoch_is_a_different_permutation():
    first, second = np.split(create_schedule(), 2)
    assert sorted(first[first >= 0]) == sorted(second[second >= 0]) == list(range(103))
    assert get_step_examples(first) != get_step_examples(second)


def test_fractional_epoch_rounds_step_count_up():
    assert len(create_schedule(epochs=0.5)) == 5


def test_seed_zero_is_deterministic():
    first, repeated, other = (get_step_examples(create_schedule(seed=seed)) for seed in (0, 0, 1))
    assert first == repeated != other


def test_balanced_microbatches_have_similar_token_counts():
    schedule = create_schedule(MicrobatchSpec(3, 2, 4, balance_tokens=True), update_size=24)
    token_counts = TOKEN_COUNTS[schedule[:4]].sum(axis=-1)
    assert token_counts.mean() / token_counts.max() > 0.9


@pytest.mark.parametrize("balance_tokens", [False, True])
def test_evaluation_schedule_has_every_example_once(balance_tokens):
    schedule = create_evaluation_schedule(TOKEN_COUNTS, MicrobatchSpec(1, 4, 8, balance_tokens))
    assert get_step_examples(schedule) == [list(range(103))]


def test_sorted_updates_group_similar_lengths_and_cover_all_examples():
    token_counts = np.random.default_rng(0).integers(10, 300, 1001)
    spec = SINGLE_BATCH._replace(size=8)
    updates = create_training_schedule(token_counts, 8, 1, 0, spec, sorted_update_count=32).reshape(-1, 8)
    assert sorted(updates[updates >= 0]) == list(range(1001))
    max_lengths = token_counts[updates[:, 0]]
    assert (8 * max_lengths).sum() < 1.06 * token_counts.sum()
    assert 0.3 < np.mean(np.diff(max_lengths) > 0) < 0.7
