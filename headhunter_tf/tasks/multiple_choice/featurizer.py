"""Converts token spans to a model's input: selects facts, and arranges them in each layout that the model encodes."""

import functools

import tensorflow as tf

from headhunter_tf.modeling.packing import Batch
from headhunter_tf.tasks.multiple_choice.config import ModelConfig
from headhunter_tf.tasks.multiple_choice.exact_match import create_stem_table
from headhunter_tf.tasks.multiple_choice.fact_selection import SelectedFacts, select_facts
from headhunter_tf.tasks.multiple_choice.layout import Layout
from headhunter_tf.tasks.multiple_choice.spans import TokenSpans
from headhunter_tf.tokenization.vocabulary import Vocabulary

_BI_ENCODER_PREFIX = "bi_encoder/"


class Featurizer:
    """Its batch has the joint layout's tensors, and the bi-encoder's under a prefix. A model may lack either."""

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary) -> None:
        self._config = config
        needs_stems = config.selected_fact_count or config.exact_match_features or config.late_interaction
        self._stem_table = tf.constant(create_stem_table(vocabulary)) if needs_stems else None
        create_layout = functools.partial(
            Layout,
            cls_id=vocabulary.cls_id,
            sep_id=vocabulary.sep_id,
            question_tokens=config.question_tokens,
            fact_tokens=config.fact_tokens,
            max_positions=config.encoder.max_positions,
            separator_count=config.head.separator_count if config.head else 1,
        )
        self._layouts = {}
        if config.has_bi_encoder:
            stem_table = self._stem_table if config.late_interaction else None
            self._layouts[_BI_ENCODER_PREFIX] = create_layout("bi_encoder", stem_table=stem_table)
        if config.joint_layout:
            stem_table = self._stem_table if config.exact_match_features else None
            self._layouts[""] = create_layout(config.joint_layout, stem_table=stem_table)

    def select_facts(self, spans: TokenSpans) -> SelectedFacts:
        """The other methods take the spans that this returns."""
        if count := self._config.selected_fact_count:
            return select_facts(spans, self._stem_table, count, self._config.fact_selection)
        return SelectedFacts(spans, tf.zeros_like(spans.lengths[..., 2:]) + tf.range(tf.shape(spans.lengths)[2] - 2))

    def create_batch(self, spans: TokenSpans) -> Batch:
        batches = {prefix: layout.create_batch(spans) for prefix, layout in self._layouts.items()}
        return {prefix + name: tensor for prefix, batch in batches.items() for name, tensor in batch.items()}

    def count_tokens(self, spans: TokenSpans) -> tf.Tensor:
        return tf.add_n([layout.count_tokens(spans) for layout in self._layouts.values()])

    def count_truncated(self, spans: TokenSpans) -> tf.Tensor:
        return tf.reduce_max([layout.count_truncated(spans) for layout in self._layouts.values()], axis=0)


def get_bi_encoder_batch(batch: Batch) -> Batch:
    prefix = _BI_ENCODER_PREFIX
    return {name.removeprefix(prefix): tensor for name, tensor in batch.items() if name.startswith(prefix)}
