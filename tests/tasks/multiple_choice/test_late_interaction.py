import numpy as np
import tensorflow as tf

from headhunter_tf.tasks.multiple_choice.featurizer import get_bi_encoder_batch
from headhunter_tf.tasks.multiple_choice.late_interaction import BiEncoding, LateInteractionScorer
from tests.support import create_question
from tests.tiny import TinyModel

OPTION_EXACT_MATCH, LEXICAL_FACT_MATCH = 0, 2


def compute_feature(feature_index, question):
    """Returns one feature of each option `[O]` and the fact attributions `[O, K]`, with one-hot token states."""
    tiny_model = TinyModel(layout="apart", keep_facts=0)
    batch = get_bi_encoder_batch(tiny_model.create_batch(question))
    size, config = tiny_model.config.encoder.vocabulary_size, tiny_model.config.similarity
    scorer = LateInteractionScorer(size, config)
    scale = config.learning_rate_multiplier * config.late_interaction_scale
    scorer.feature_weights.assign(np.eye(4)[feature_index] / scale)
    embeddings = tf.ones([len(question.options), batch["cls_indices"].shape[2], 1])
    return scorer(BiEncoding(batch, tf.one_hot(batch["token_ids"], size), embeddings))


def test_exact_match_is_fraction_of_question_words_in_option():
    question = create_question("is the water cold?", water=["water is cold"], store=["the store is cold"])
    scores, _ = compute_feature(OPTION_EXACT_MATCH, question)
    np.testing.assert_allclose(scores, [0.5, 0], atol=2e-5)


def test_facts_that_mention_option_and_match_different_words_are_additive():
    question = create_question(
        "is the water cold?",
        fridge=["the fridge is cold", "water is in the fridge", "the fridge"],
        store=["the store is cold", "a cold store"],
        wall=["water is cold"],
    )
    scores, attributions = compute_feature(LEXICAL_FACT_MATCH, question)
    np.testing.assert_allclose(scores, [1, 0.5, 0], atol=0.04)  # The maximum is soft.
    np.testing.assert_allclose(attributions[0], [0.5, 0.5, 0], atol=1e-3)
