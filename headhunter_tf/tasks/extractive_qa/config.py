"""The stored definition of a reader. No TensorFlow."""

import msgspec
from msgspec import field

from headhunter_tf.config.models import ReaderSettings
from headhunter_tf.modeling.backbones.base import EncoderConfig, HeadConfig

WINDOW_TOKENS = 384


class BidafConfig(msgspec.Struct, frozen=True, kw_only=True, tag="bidaf"):
    word_count: int = field(name="words")
    word_size: int = field(name="word_size")
    subword_count: int = field(name="pieces")
    """The size of the subword vocabulary; 0 without one."""
    hidden_size: int = field(name="hidden_size")
    rnn: str = field(name="rnn")
    characters: str = field(name="characters")
    subwords: str = field(name="subwords")
    join: str = field(name="join")
    trainable_words: bool = field(name="trainable_words")
    dropout: float = field(name="dropout")


class ReaderConfig(msgspec.Struct, frozen=True, omit_defaults=True):
    body: EncoderConfig | BidafConfig = field(name="body")
    window_tokens: int = field(name="window_tokens")
    """For the question, a part of the passage and the special tokens."""
    question_tokens: int = field(name="question_tokens")
    overlap_tokens: int = field(name="overlap_tokens")
    answer_tokens: int = field(name="answer_tokens")
    word_features: bool = field(name="word_features")
    head: HeadConfig | None = field(name="head", default=None)
    """The checkpoint's trained span head. With one, the inputs are exactly those of the checkpoint's own tokenizer."""

    @property
    def separator_count(self) -> int:
        """The number of `[SEP]` tokens between question and passage."""
        return self.head.separator_count if self.head else 1

    @property
    def special_token_count(self) -> int:
        """With `[CLS]` and the final `[SEP]`. BiDAF reserves them too, so that both readers have the same windows."""
        return self.separator_count + 2


def get_default_question_tokens(window_tokens: int) -> int:
    return min(64, window_tokens // 4)


def get_default_overlap_tokens(window_tokens: int) -> int:
    return min(128, window_tokens // 3)


def create_pretrained_config(body: EncoderConfig, head: HeadConfig | None) -> ReaderConfig:
    """Returns the config with which a checkpoint answers without training."""
    length = min(WINDOW_TOKENS, body.max_positions)
    question_tokens, overlap_tokens = get_default_question_tokens(length), get_default_overlap_tokens(length)
    return ReaderConfig(body, length, question_tokens, overlap_tokens, ReaderSettings().max_answer_length, False, head)
