"""Selects the line to highlight as evidence, and estimates whether the passages state the answer."""

from typing import NamedTuple

import tensorflow as tf

from headhunter_tf.modeling.packing import MASK_VALUE
from headhunter_tf.tasks.multiple_choice.pretrained.inputs import Options, Passages
from headhunter_tf.tasks.multiple_choice.pretrained.term_sets import TermSets

_CHOICE_OVERLAP_WEIGHT, _YES_NO_OVERLAP_WEIGHT = 0.75, 2.0
"""Attention locates the evidence less well when the decoder predicts yes or no."""
_PASSAGE_INVERSE_TEMPERATURE = 5.0
# A logistic regression. Negative examples were unanswerable questions, and questions without their source paragraph.
_SUPPORT_BIAS = -10.05
_SUPPORT_WEIGHTS = {
    "log_matched_term_count": 1.45,
    "question_coverage": 3.11,
    "query_coverage": 1.95,
    "line_attention": 8.16,
    "confidence": 4.56,
    "impossible_to_say_logit": -0.55,
    "has_references": 0.95,
}


class EvidenceTensors(NamedTuple):
    passage_weights: tf.Tensor  # [B, K * O]
    line_number: tf.Tensor  # [B], within the highest-weighted passage; -1 without passages
    support: tf.Tensor  # [B]: a probability


def find_evidence(
    options: Options,
    passages: Passages,
    terms: TermSets,
    attention: tf.Tensor,
    log_likelihoods: tf.Tensor,
    probabilities: tf.Tensor,
) -> EvidenceTensors:
    """A line scores its share of the decoder's `attention` `[B, S]`, plus its overlap with question and answer."""
    option_count = tf.shape(probabilities)[1]
    is_best = tf.one_hot(tf.argmax(probabilities, axis=1), option_count, on_value=True, off_value=False)
    question_terms = terms.get_term_mask("question")
    answer_terms = terms.get_term_mask("options", is_best) * (1 - question_terms)

    def compute_line_overlap(term_mask: tf.Tensor) -> tf.Tensor:
        """Returns the fraction of `term_mask` in each line: `[B, S]`."""
        return terms.count_terms("lines", term_mask) / tf.maximum(terms.count_terms("query", term_mask), 1)

    is_candidate = (passages.lines != "") & ~passages.is_heading
    attention = tf.where(is_candidate, attention, 0.0)
    line_scores = tf.math.divide_no_nan(attention, tf.reduce_sum(attention, axis=1, keepdims=True))
    is_yes_no = (options.is_binary | options.has_references)[:, None]
    overlap_weight = tf.where(is_yes_no, _YES_NO_OVERLAP_WEIGHT, _CHOICE_OVERLAP_WEIGHT)
    line_scores += overlap_weight * (compute_line_overlap(question_terms) + compute_line_overlap(answer_terms))
    line_scores = tf.where(is_candidate, line_scores, MASK_VALUE)
    best_line = tf.argmax(line_scores, axis=1)
    has_passages = tf.reduce_any(is_candidate, axis=1)

    def gather_best_line(values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, best_line, batch_dims=1)

    # A passage scores as its best line. The small bonus keeps the passage of `best_line` first after a tie.
    line_scores += tf.one_hot(best_line, tf.shape(line_scores)[1], on_value=1e-3)
    is_in_passage = passages.fact_indices[:, None] == tf.range(option_count * passages.fact_count)[:, None]
    passage_scores = tf.reduce_max(tf.where(is_in_passage, line_scores[:, None], MASK_VALUE), axis=2)
    weights = tf.where(has_passages[:, None], tf.nn.softmax(_PASSAGE_INVERSE_TEMPERATURE * passage_scores), 0.0)

    is_in_best_passage = passages.fact_indices == gather_best_line(passages.fact_indices)[:, None]
    passage_terms = terms.get_term_mask("lines", is_in_best_passage)
    yes_score, no_score, impossible_score = tf.unstack(log_likelihoods[:, 0, :3], num=3, axis=1)
    impossible_logit = impossible_score - tf.reduce_logsumexp([yes_score, no_score], axis=0)
    features = {
        "log_matched_term_count": tf.math.log1p(terms.count_terms("query", passage_terms))[:, 0],
        "question_coverage": terms.compute_overlap("question", passage_terms)[:, 0],
        "query_coverage": terms.compute_overlap("query", terms.get_term_mask("lines"))[:, 0],
        "line_attention": tf.reduce_max(attention, axis=1),
        "confidence": tf.reduce_max(probabilities, axis=1),
        "impossible_to_say_logit": tf.where(options.is_binary, impossible_logit, 0.0),
        "has_references": tf.cast(options.has_references, tf.float32),
    }
    support = tf.sigmoid(_SUPPORT_BIAS + sum(weight * features[name] for name, weight in _SUPPORT_WEIGHTS.items()))
    line_number = tf.where(has_passages, gather_best_line(passages.line_numbers), -1)
    return EvidenceTensors(weights, line_number, tf.where(has_passages, support, 0.0))
