"""Tiny models for the tests, and comparisons of their weights. It imports TensorFlow."""

import functools
from pathlib import Path

import msgspec
import numpy as np
import tensorflow as tf

from headhunter_tf.modeling import weights
from headhunter_tf.modeling.backbones.t5 import T5Config
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint
from headhunter_tf.modeling.t5 import T5
from headhunter_tf.modeling.weights import assign_weights
from headhunter_tf.storage.job_directory import JobManifest
from headhunter_tf.storage.run_directory import RunDirectory
from headhunter_tf.tasks.multiple_choice.featurizer import Featurizer
from headhunter_tf.tasks.multiple_choice.models import create_model
from headhunter_tf.tasks.multiple_choice.signature import encode_inputs
from headhunter_tf.tasks.multiple_choice.spans import TokenSpans, tokenize_inputs
from headhunter_tf.tokenization.tokenizer import Tokenizer
from headhunter_tf.training.checkpoints import open_checkpoint
from tests.support import CHECKPOINTS, create_model_config

TEMPERATURE = 1.5

# Two logical CPUs for MirroredStrategy. They can only be configured before TensorFlow's first op.
tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)


@functools.cache
def load_tiny_checkpoint(family):
    return load_pretrained_checkpoint(str(CHECKPOINTS / family))


def load_vocabulary(family):
    return load_tiny_checkpoint(family).vocabulary


@functools.cache
def load_tokenizer(family):
    return Tokenizer(load_vocabulary(family))


class TinyModel:
    """An untrained multiple-choice model. Its new weights are large, so that every layer affects the scores.

    `config_fields` replace fields of the `ModelConfig` that `flags` resolve to.
    """

    def __init__(self, family="bert", policy="float32", recompute=False, config_fields=None, **flags):
        self.family = family
        self.config = msgspec.structs.replace(create_model_config(CHECKPOINTS / family, **flags), **config_fields or {})
        self.featurizer = Featurizer(self.config, load_vocabulary(family))
        self.model = create_model(self.config, policy, recompute)
        pretrained = load_tiny_checkpoint(family).read_weights()
        initial = weights.add_initial_weights(self.model, pretrained, seed=0)
        self.weights = {name: value if name in pretrained else 15 * value for name, value in initial.items()}
        if self.config.exact_match_features:
            self.weights["marks/bias"] = np.random.default_rng(0).normal(0, 0.01, initial["marks/bias"].shape)
        if self.config.late_interaction:
            self.weights["coverage/worth/bias"] = np.array([-2, 1, 2, 1]) / 1000
        weights.assign_weights(self.model, self.weights, "test")

    def create_batch(self, *questions):
        inputs = {name: tf.constant(texts) for name, texts in encode_inputs(questions).items()}
        spans = TokenSpans.from_lengths(*tokenize_inputs(load_tokenizer(self.family), **inputs))
        return self.featurizer.create_batch(self.featurizer.select_facts(spans).spans)

    def __call__(self, *questions):
        return self.model(self.create_batch(*questions))

    def compute_probabilities(self, *questions):
        """Returns what the run that `save_run` writes must predict: `[B, O]`."""
        return tf.nn.softmax(self(*questions).scores / TEMPERATURE).numpy()

    def save_run(self, directory):
        run = RunDirectory(str(directory))
        manifest = JobManifest(task="multiple_choice", model=msgspec.to_builtins(self.config), identity={})
        with run.open_for_training(manifest, load_vocabulary(self.family).save_to):
            run.save_best_model(self.weights, {"temperature": TEMPERATURE})
        return run


def read_latest_checkpoint(run_directory):
    """Returns the weights, the optimizer slots and the step in a run's latest checkpoint."""
    return dict(open_checkpoint(tf.train.latest_checkpoint(str(Path(run_directory) / "checkpoints"))))


def read_best_weights(run_directory):
    with RunDirectory(str(run_directory)).open_best_model() as (values, _):
        return dict(values)


def assert_weights_close(actual, expected, atol=0.0):
    assert actual.keys() == expected.keys()
    assert len(actual) > 50
    for name in actual:
        np.testing.assert_allclose(actual[name], expected[name], rtol=0, atol=atol, err_msg=name)


@functools.cache
def load_t5():
    checkpoint = load_pretrained_checkpoint(str(CHECKPOINTS / "t5"), T5Config)
    model = T5(checkpoint.config)
    assign_weights(model, checkpoint.read_weights(), checkpoint.name)
    return model


def compute_t5_logits(model, ids, decoder_ids, memory_bias=None):
    """Runs `model` on unpadded rows of `ids` `[R, L]` and `decoder_ids` `[R, D]`, with the standard masks."""

    def create_batch(token_ids):
        return {
            "token_ids": tf.constant(token_ids.ravel(), tf.int32),
            "positions": tf.tile(tf.range(token_ids.shape[1]), [len(token_ids)]),
            "attention_group_ids": tf.zeros(token_ids.shape, tf.int32),
        }

    (row_count, length), decoder_length = ids.shape, decoder_ids.shape[1]
    memory = model.encode_inputs(create_batch(ids), tf.ones([row_count, length, length], tf.bool))
    is_causal = tf.constant(np.tile(np.tri(decoder_length, dtype=bool), (row_count, 1, 1)))
    memory_bias = tf.zeros([row_count, decoder_length, length]) if memory_bias is None else memory_bias
    logits = model.decode_targets(create_batch(decoder_ids), is_causal, memory, create_batch(ids), memory_bias).logits
    return tf.reshape(logits, [row_count, decoder_length, -1])
