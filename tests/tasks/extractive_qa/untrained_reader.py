"""Tiny readers with their initial weights."""

import numpy as np

from headhunter_tf.modeling.checkpoint import Checkpoint
from headhunter_tf.modeling.weights import assign_weights
from headhunter_tf.tasks.extractive_qa.config import BidafConfig, ReaderConfig
from headhunter_tf.tasks.extractive_qa.models import create_reader_model, create_reader_tokenizer
from tests.support import CHECKPOINTS
from tests.tiny import vocabulary_of

WORDS = ["is", "milk", "'s", "the"]
BIDAF_CONFIG = BidafConfig(len(WORDS), 4, 600, 6, "lstm", "pooled", "pooled", "mlp", True, 0.2)


def create_untrained_reader(architecture="bidaf"):
    """Returns (config, tokenizer, model). `architecture` is "bidaf" or an encoder family."""
    if architecture == "bidaf":
        body, vocabulary = BIDAF_CONFIG, vocabulary_of("bert")
        pretrained = {"word_vectors": np.random.default_rng(0).normal(size=[len(WORDS), 4])}
    else:
        checkpoint = Checkpoint.find(str(CHECKPOINTS / architecture))
        body, vocabulary, pretrained = checkpoint.config, vocabulary_of(architecture), checkpoint.weights()
    config = ReaderConfig(body, 40, 10, 14, 30, True)
    model = create_reader_model(config, vocabulary)
    assign_weights(model, model.create_initial_weights(pretrained, seed=0), "test")
    return config, create_reader_tokenizer(config, vocabulary, WORDS), model
