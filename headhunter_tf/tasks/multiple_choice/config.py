"""The stored definition of a multiple-choice model. No TensorFlow.

It includes every tuned constant that inference depends on, so that retuning one never changes a stored run.
"""

import msgspec
from msgspec import field

from headhunter_tf.modeling.backbones.base import EncoderConfig, HeadConfig
from headhunter_tf.tasks.multiple_choice.head_scoring import is_reranker


class FactSelectionConfig(msgspec.Struct, frozen=True):
    repeat_weight: float = field(name="repeat_weight", default=0.1)
    """The weight of a question word that a selected fact already matches."""
    length_offset: int = field(name="length_offset", default=12)
    """A fact's gain is divided by its token count plus this."""
    common_token_count: int = field(name="common_token_count", default=500)
    rarity_scale: int = field(name="rarity_scale", default=16)
    """A word's rarity is `rarity_scale * log1p(token id / common_token_count)`."""
    min_option_match: int = field(name="min_option_match", default=4)
    max_option_match: int = field(name="max_option_match", default=64)
    """The weights of a fact that has none, and all, of its option's words."""
    option_only_gain: int = field(name="option_only_gain", default=16)
    """The rarity credited to a fact regardless of the question words that it matches."""


class SimilarityConfig(msgspec.Struct, frozen=True):
    """Scales from cosine similarities to logits, with which untrained MiniLM is roughly calibrated."""

    relevance_scale: float = field(name="relevance_scale", default=20.0)
    fact_scale: float = field(name="fact_scale", default=11.0)
    option_scale: float = field(name="option_scale", default=4.0)
    general_relevance_scales: tuple[float, float] = field(name="general_relevance_scales", default=(5.0, 12.0))
    general_fact_scales: tuple[float, float] = field(name="general_fact_scales", default=(8.0, 11.0))
    """For one similarity and for the product of both. Fitted on synthetic questions from OpenBookQA's book."""
    learning_rate_multiplier: float = field(name="learning_rate_multiplier", default=500.0)
    """For the learned corrections to these scales, relative to the encoder's weights."""
    late_interaction_sharpness: float = field(name="late_interaction_sharpness", default=20.0)
    """The inverse temperature of the soft maximum over token similarities."""
    late_interaction_scale: float = field(name="late_interaction_scale", default=3.0)


class ModelConfig(msgspec.Struct, frozen=True, kw_only=True):
    encoder: EncoderConfig = field(name="encoder")
    pooling: str = field(name="pooling")
    """`filter`: interceptor and soft filter. `mean`: mean over facts. `none`: all facts in one sequence."""
    layout: str = field(name="layout")
    """The value of `--layout`."""
    question_tokens: int = field(name="question_tokens")
    fact_tokens: int = field(name="fact_tokens")
    interceptor_heads: int = field(name="interceptor_heads")
    interceptor_residual: bool = field(name="interceptor_residual")
    selected_fact_count: int = field(name="keep_facts")
    """The maximum number of an option's facts that are encoded; 0 for all."""
    exact_match_features: bool = field(name="marks")
    freeze_embeddings: bool = field(name="freeze_embeddings")
    score_by_question_and_option: bool = field(name="general_facts")
    late_interaction: bool = field(name="match_words")
    leading_space: bool = field(name="leading_space")
    """Whether the run's vocabulary prepends a space to each text."""
    closed_book_loss_weight: float = field(name="factless_loss")
    query_mode: str = field(name="cs_mode")
    inference_fact_count: int = field(name="dev_cs_len")
    fact_selection: FactSelectionConfig = field(name="fact_selection", default=FactSelectionConfig())
    similarity: SimilarityConfig = field(name="similarity", default=SimilarityConfig())
    exact_match_scale: float = field(name="exact_match_scale", default=5.0)
    """Multiplies the exact-match embeddings, which start at zero, so that they learn faster."""
    head: HeadConfig | None = field(name="head", default=None)
    """The checkpoint's trained head, if the model keeps it."""

    @property
    def has_bi_encoder(self) -> bool:
        return self.layout in ("apart", "both") and self.pooling != "none"

    @property
    def joint_layout(self) -> str | None:
        """The layout in which question, option and facts are encoded together, if any."""
        if self.head:
            return "query_fact_pair" if is_reranker(self.head) else "fact_query_pair"
        layouts = {"cross": "cross_encoder", "shared": "shared_prefix", "both": "shared_prefix"}
        return "concatenated" if self.pooling == "none" else layouts.get(self.layout)
