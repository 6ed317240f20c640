"""Combines T5's log-likelihoods and word overlap into calibrated option logits.

The constants here and in `evidence.py` were fitted for FLAN-T5-base on the development sets of `benchmarks/reading.py`.
"""

import tensorflow as tf

from headhunter_tf.modeling.backbones.t5 import T5Config
from headhunter_tf.modeling.packing import MASK_VALUE
from headhunter_tf.tasks.multiple_choice.pretrained.inputs import AFFIRMATIVE_OPTION, Options, Passages
from headhunter_tf.tasks.multiple_choice.pretrained.prompts import LABEL_TARGET_COUNT, LETTERS
from headhunter_tf.tasks.multiple_choice.pretrained.term_sets import TermSets

_TEXT_PROBABILITY_FLOOR = 1e-4
"""Added to the probability of an option's text before the logarithm, which bounds the penalty of a paraphrase."""
_OVERLAP_PENALTY, _OVERLAP_PENALTY_WORD_COUNT = 2.0, 3
"""Corrects the base model's bias toward long options that copy words from the passages."""
_BASE_HIDDEN_SIZE = 768
_VERIFICATION_BIAS = 0.5
_INVERSE_TEMPERATURE = 0.85


def create_term_sets(question: tf.Tensor, options: Options, passages: Passages) -> TermSets:
    """A line has the terms of its headings too."""
    lines = tf.where(passages.lines == "", "", passages.headings + " " + passages.lines)
    literals = tf.where(options.is_literal, options.texts, "")
    query = question + " " + tf.strings.reduce_join(literals, axis=1, separator=" ")
    return TermSets(question=question[:, None], options=literals, query=query[:, None], lines=lines)


def get_verification_logits(log_likelihoods: tf.Tensor) -> tf.Tensor:
    """Returns the log-odds of "yes" against "no" for each prompt: `[B, O]`."""
    return log_likelihoods[..., 0] - log_likelihoods[..., 1]


def score_options(config: T5Config, options: Options, log_likelihoods: tf.Tensor, terms: TermSets) -> tf.Tensor:
    """Returns logits `[B, O]`, given the `log_likelihoods` `[B, O, targets]` of each prompt's targets."""
    is_present = options.texts != ""
    option_count = tf.reduce_sum(tf.cast(is_present, tf.int32), axis=1, keepdims=True)
    label_scores = log_likelihoods[:, 0, :LABEL_TARGET_COUNT]
    text_scores, letter_scores = tf.split(log_likelihoods[:, 0, LABEL_TARGET_COUNT:], 2, axis=1)

    scores = letter_scores + tf.math.log(tf.exp(text_scores) + _TEXT_PROBABILITY_FLOOR)
    if config.hidden_size <= _BASE_HIDDEN_SIZE:
        overlap = terms.compute_overlap("options", terms.get_term_mask("lines"))
        scores -= tf.where(options.mean_word_count >= _OVERLAP_PENALTY_WORD_COUNT, _OVERLAP_PENALTY * overlap, 0.0)
    scores = tf.where(option_count <= len(LETTERS), scores, text_scores)

    is_affirmative = tf.strings.regex_full_match(options.texts, AFFIRMATIVE_OPTION)
    negative_score = tf.reduce_logsumexp(label_scores[:, 1:], axis=1, keepdims=True)
    scores = tf.where(options.is_binary[:, None], tf.where(is_affirmative, label_scores[:, :1], negative_score), scores)
    # With references, an option's logit is the sum of the yes/no log-odds of the literal options that it includes.
    verification = get_verification_logits(log_likelihoods) - _VERIFICATION_BIAS
    reference_scores = tf.reduce_sum(tf.where(options.reference_mask, verification[:, None], 0.0), axis=2)
    scores = tf.where(options.has_references[:, None], reference_scores, scores)
    return tf.where(is_present, _INVERSE_TEMPERATURE * scores, MASK_VALUE)
