from types import SimpleNamespace

import numpy as np
import tensorflow as tf

from headhunter_tf.tasks.multiple_choice.training import MultipleChoiceTrainable
from tests.support import MILK, remove_facts
from tests.tiny import TinyModel


def compute_loss(question, closed_book_weight):
    tiny_model = TinyModel(layout="apart", dropout=0, factless_loss=closed_book_weight)
    examples = SimpleNamespace(option_counts=np.array([len(question.options)]))
    trainable = MultipleChoiceTrainable(tiny_model.model, closed_book_weight, examples, examples)
    batch = tiny_model.create_batch(question) | {"answers": tf.constant([1])}
    return trainable.compute_losses(batch, tf.constant([3, 4]))


def test_loss_is_weighted_mean_of_open_book_and_closed_book_losses():
    expected = 0.75 * compute_loss(MILK, 0) + 0.25 * compute_loss(remove_facts(MILK), 0)
    np.testing.assert_allclose(compute_loss(MILK, 0.25), expected, atol=2e-5)
