"""Settings that define the model to train."""

from dataclasses import dataclass

from headhunter_tf import limits
from headhunter_tf.config.base import Settings, define_setting
from headhunter_tf.config.common import QUERY_MODES


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    """Model to train."""

    task_name: str | None = define_setting(
        None,
        "One of the paper's models: Headhunter, mean pooling over facts, or all facts in one sequence. "
        "Or squad, an extractive reader.",
        choices=("rerank_csqa", "rerank_csqa_without_rerank", "baseline", "squad"),
    )
    origin_model: str = define_setting(
        "sentence-transformers/all-MiniLM-L6-v2", "An encoder checkpoint: a hub name[@revision] or a directory."
    )
    max_length: int | None = define_setting(
        None,
        "Tokens for question, option and one fact, or for a reader's window. "
        "Default: the backbone's maximum, up to 2048; for a reader at most 384.",
        minimum=16,
    )
    dropout: float | None = define_setting(
        None, "Dropout rate of hidden states. Default: the checkpoint's; 0.2 for BiDAF.", minimum=0, maximum=0.9
    )


@dataclass(frozen=True, kw_only=True)
class MultipleChoiceSettings(Settings):
    """Multiple-choice model."""

    cs_mode: str | None = define_setting(
        None,
        "The query. With anyQA-Match a fact need not mention the option. Default: anyQA-Match if the corpus mentions "
        "few of the training options and there is no --task_name, else QAconcept-Match.",
        choices=QUERY_MODES,
    )
    cs_len: int | None = define_setting(
        None, "K: facts per option. Default: 20, or 7 if all are encoded.", minimum=0, maximum=limits.MAX_FACTS
    )
    dev_cs_len: int | None = define_setting(
        None, "K for evaluation and inference. Default: --cs_len.", minimum=0, maximum=limits.MAX_FACTS
    )
    keep_facts: int | None = define_setting(
        None,
        "How many of the K facts are encoded, selected by word overlap; 0 for all. Default: 3; all with --task_name.",
        minimum=0,
        maximum=limits.MAX_FACTS,
    )
    layout: str | None = define_setting(
        None,
        "cross: a cross-encoder for each fact, as in the paper. shared: question and option are a prefix shared by "
        "the facts. apart: a bi-encoder. both: shared and apart. "
        "Default: cross with --task_name or a trained head, apart for a sentence encoder, else shared.",
        choices=("apart", "shared", "both", "cross"),
    )
    general_facts: bool | None = define_setting(
        None,
        "The bi-encoder scores a fact by its similarity to both question and option, for facts that do not mention "
        "their option. Default: on with --cs_mode=anyQA-Match.",
    )
    factless_loss: float | None = define_setting(
        None,
        "The weight of the bi-encoder's closed-book loss, which reduces the harm of irrelevant facts. "
        "Default: 0.33; 0 with --task_name.",
        minimum=0,
        maximum=0.9,
    )
    freeze_embeddings: bool | None = define_setting(
        None, "Do not train the token embeddings. Default: on, except with --task_name."
    )
    max_fact_length: int | None = define_setting(None, "The fact's part of --max_length. Default: a fifth.", minimum=2)
    interceptor_heads: int = define_setting(4, "Attention heads over an option's facts.", minimum=1, maximum=64)
    init_from: str | None = define_setting(None, "A run with the same --origin_model, to warm-start from.")


@dataclass(frozen=True, kw_only=True)
class ReaderSettings(Settings):
    """Extractive reader, for --task_name=squad."""

    reader: str = define_setting(
        "transformer", "--origin_model with a span head, or BiDAF.", choices=("transformer", "bidaf")
    )
    max_question_length: int | None = define_setting(
        None, "The question's maximum part of --max_length. Default: a quarter, up to 64.", minimum=1
    )
    window_overlap: int | None = define_setting(
        None, "Tokens shared by consecutive windows. Default: a third of --max_length, up to 128.", minimum=0
    )
    max_answer_length: int = define_setting(30, "Maximum tokens in an answer.", minimum=1, maximum=512)
    crop_length: int | None = define_setting(None, "Train on only this many tokens around each answer.", minimum=1)
    word_features: bool = define_setting(True, "Use exact-match features, and for BiDAF word-shape features.")


@dataclass(frozen=True, kw_only=True)
class BidafSettings(Settings):
    """BiDAF, for --reader=bidaf."""

    word_vectors: str | None = define_setting(
        None, "A file in GloVe's text format. Default: GloVe 6B in 100 dimensions, from --data_dir."
    )
    max_words: int = define_setting(100_000, "How many of the first --word_vectors to use.", minimum=1)
    hidden_size: int = define_setting(100, "Units in each direction of a recurrent layer.", minimum=1, maximum=4096)
    rnn: str = define_setting("lstm", "The recurrent cell.", choices=("lstm", "gru"))
    characters: str = define_setting(
        "pooled",
        "A CNN over each word's characters, whose outputs are max-pooled or concatenated.",
        choices=("none", "pooled", "concatenated"),
    )
    subwords: str = define_setting(
        "none",
        "Embeddings of a word's subwords in --origin_model's vocabulary: through a max-pooled CNN, or concatenated.",
        choices=("none", "pooled", "concatenated"),
    )
    join: str = define_setting(
        "concatenated", "How character and subword embeddings are combined.", choices=("concatenated", "mlp")
    )
    trainable_words: bool = define_setting(False, "Add a trainable copy of the word vectors beside the frozen one.")
