import numpy as np
import pytest
import tensorflow as tf

from headhunter_tf.modeling.backbones.t5 import T5Backbone
from headhunter_tf.tasks.multiple_choice.pretrained.sequence_scorer import (
    PREFIX,
    PRIMARY_SUFFIX,
    SECONDARY_SUFFIX,
    Segments,
    score_sequences,
)
from headhunter_tf.tokenization.tokenizer import Tokenizer
from tests.support import CHECKPOINTS
from tests.tiny import compute_t5_logits, load_t5

VOCABULARY = T5Backbone().read_vocabulary(str(CHECKPOINTS / "t5"))
TOKENIZER = Tokenizer(VOCABULARY)
PROMPTS = [["Milk is kept cold. Where?", "oven or fridge", "Answer:"], ["Bees make honey.", "Is it sweet?", ""]]
TARGETS = [["a fridge", "an oven", "fridge"], ["yes", "", ""]]


def compute_likelihoods(prompts, targets, token_budget=1000):
    """The last target of each prompt reads the secondary suffix."""
    prompt_segments = Segments.tokenize_texts(
        TOKENIZER,
        tf.constant(prompts),
        tf.constant([False, True, True]),
        tf.constant([PREFIX, PRIMARY_SUFFIX, SECONDARY_SUFFIX]),
    )
    target_segments = Segments.tokenize_texts(
        TOKENIZER,
        tf.constant(targets),
        tf.constant(True),
        tf.constant([PRIMARY_SUFFIX, PRIMARY_SUFFIX, SECONDARY_SUFFIX]),
    )
    return score_sequences(
        load_t5(), VOCABULARY, prompt_segments, target_segments, token_budget
    ).log_likelihoods.numpy()


def compute_separate_likelihood(prompt, target):
    ids, labels = ([*tokens, VOCABULARY.sep_id] for tokens in TOKENIZER(tf.constant([prompt, target])).to_list())
    logits = compute_t5_logits(load_t5(), np.array([ids]), np.array([[VOCABULARY.cls_id, *labels[:-1]]]))[0]
    return tf.nn.log_softmax(logits).numpy()[np.arange(len(labels)), labels].sum()


@pytest.mark.parametrize("token_budget", [1, 1000])
def test_primary_likelihoods_match_separate_passes(token_budget):
    expected = [
        [compute_separate_likelihood(f"{prefix} {main}", target) if target else 0 for target in targets[:2]]
        for (prefix, main, _), targets in zip(PROMPTS, TARGETS, strict=True)
    ]
    np.testing.assert_allclose(compute_likelihoods(PROMPTS, TARGETS, token_budget)[:, :2], expected, atol=1e-3)


def test_secondary_suffix_affects_only_its_own_targets():
    before = compute_likelihoods(PROMPTS[:1], TARGETS[:1])[0]
    after = compute_likelihoods([[*PROMPTS[0][:2], "Which one is red?"]], TARGETS[:1])[0]
    np.testing.assert_allclose(after[:2], before[:2], atol=1e-4)
    assert abs(after[2] - before[2]) > 1e-2
