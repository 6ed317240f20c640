import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
from msgspec.structs import replace

from headhunter_tf import HeadhunterError
from headhunter_tf.modeling.encoder import Encoder
from headhunter_tf.modeling.head import PretrainedHead
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint
from headhunter_tf.modeling.weights import assign_variables, assign_weights, get_named_weights
from tests.support import CHECKPOINTS, FAMILIES, write_head_checkpoint
from tests.tiny import load_tiny_checkpoint


def load_encoder(family, **config_fields):
    checkpoint = load_tiny_checkpoint(family)
    encoder = Encoder(replace(checkpoint.config, **config_fields))
    assign_weights(encoder, checkpoint.read_weights(), checkpoint.name)
    return encoder


def load_expected(family):
    """Returns the packed batch of the tiny checkpoint's reference inputs, and PyTorch's hidden states `[R, L, H]`."""
    expected = safetensors.numpy.load_file(CHECKPOINTS / family / "expected.safetensors")
    row_count, length = expected["ids"].shape
    batch = {
        "token_ids": tf.constant(expected["ids"].ravel()),
        "type_ids": tf.constant(expected["types"].ravel()),
        "positions": tf.tile(tf.range(length), [row_count]),
        "attention_group_ids": tf.zeros([row_count, length], tf.int32),
        "cls_positions": tf.zeros([row_count, 1], tf.int32),
    }
    return batch, expected["hidden"]


@pytest.mark.parametrize("family", FAMILIES)
def test_hidden_states_match_pytorch(family):
    encoder, (batch, expected) = load_encoder(family), load_expected(family)
    np.testing.assert_allclose(encoder.encode_tokens(batch).numpy().reshape(expected.shape), expected, atol=1e-5)
    np.testing.assert_allclose(encoder.encode_cls(batch), expected[:, 0], atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("head_name", ["QuestionAnswering", "MultipleChoice", "SequenceClassification"])
def test_head_logits_match_pytorch(tmp_path, family, head_name):
    checkpoint = load_pretrained_checkpoint(write_head_checkpoint(tmp_path / "model", family, head_name))
    encoder, head = Encoder(checkpoint.config), PretrainedHead(checkpoint.head, checkpoint.config.hidden_size)
    variables = get_named_weights(encoder) | get_named_weights(head)
    assign_variables(variables, checkpoint.read_weights(include_head=True), checkpoint.name)
    expected = safetensors.numpy.load_file(CHECKPOINTS / family / "heads.safetensors")[head_name]
    np.testing.assert_allclose(head.compute_logits(encoder, load_expected(family)[0]), expected, atol=2e-5)


def test_weight_shape_that_differs_from_config_is_rejected():
    with pytest.raises(HeadhunterError, match="has shape"):
        load_encoder("bert", intermediate_size=64)
