import numpy as np
import pytest
import tensorflow as tf

from headhunter_tf.tasks.extractive_qa.examples import WindowExamples
from tests.tasks.extractive_qa.tiny_reader import QUESTIONS
from tests.tasks.extractive_qa.untrained_reader import create_untrained_reader


@pytest.mark.parametrize("architecture", ["bidaf", "roberta"])
def test_output_is_invariant_to_batching_and_static_padding(architecture):
    config, tokenizer, model = create_untrained_reader(architecture)
    examples = WindowExamples(QUESTIONS, config, tokenizer, model)
    expected = model(examples.create_batch(tf.constant([3])))[0].numpy()
    padded = {}
    for name, tensor in examples.create_batch(tf.constant([6, 3, 0])).items():
        extra_columns = 0 if name in ("characters", "subwords", "labels") else 3
        padded[name] = tf.pad(tensor, [[0, 2], [0, extra_columns]][: tensor.shape.rank], constant_values=-1)
    log_probabilities = model(padded).numpy()
    assert np.isfinite(log_probabilities).all()
    np.testing.assert_allclose(log_probabilities[1, :, : expected.shape[1]], expected, atol=1e-5)
    with_dropout = model(padded, tf.constant([1, 2]))
    assert not np.allclose(with_dropout[1, :, : expected.shape[1]], expected, atol=1e-4)
