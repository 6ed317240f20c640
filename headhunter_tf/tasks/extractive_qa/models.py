"""Creates the model and the tokenizer for a `ReaderConfig`. Both models have the same methods and class attributes."""

from headhunter_tf.tasks.extractive_qa.bidaf import Bidaf
from headhunter_tf.tasks.extractive_qa.config import BidafConfig, ReaderConfig
from headhunter_tf.tasks.extractive_qa.tokens import (
    ReaderTokenizer,
    ReferenceTokenizer,
    SubwordTokenizer,
    WordTokenizer,
)
from headhunter_tf.tasks.extractive_qa.transformer_reader import TransformerReader
from headhunter_tf.tokenization.vocabulary import Vocabulary

ReaderModel = Bidaf | TransformerReader


def create_reader_model(
    config: ReaderConfig, vocabulary: Vocabulary | None, policy: str = "float32", *, recompute: bool = False
) -> ReaderModel:
    """Returns a model with uninitialised weights. BiDAF ignores `policy` and `recompute`."""
    if isinstance(config.body, BidafConfig):
        return Bidaf(config.body, config.word_features)
    assert vocabulary
    return TransformerReader(config, vocabulary, policy, recompute)


def create_reader_tokenizer(config: ReaderConfig, vocabulary: Vocabulary | None, words: list[str]) -> ReaderTokenizer:
    if isinstance(config.body, BidafConfig):
        return WordTokenizer(words, vocabulary)
    assert vocabulary
    return ReferenceTokenizer(vocabulary) if config.head else SubwordTokenizer(vocabulary)
