import numpy as np
import pytest
import tensorflow as tf
from transformers import AutoTokenizer

from headhunter_tf.tasks.extractive_qa.tokens import ReferenceTokenizer, SubwordTokenizer, WordTokenizer
from tests.support import CHECKPOINTS
from tests.tiny import load_tokenizer, load_vocabulary


def test_word_tokenizer_returns_byte_offsets_word_ids_and_shape_ids():
    text = "Milk’s  £1,200.50\u00a0in 北京, 1969 NATO 😀"
    tokens = WordTokenizer(["is", "milk", "'s", "the"], None)(tf.constant(["", text]))
    words = [text.encode()[start:end].decode() for start, end in tokens.byte_offsets.numpy()]
    features = {name: tf.gather(values, tokens.ids).numpy().tolist() for name, values in tokens.word_features.items()}
    assert words == ["Milk", "’s", "£", "1,200.50", "in", "北", "京", ",", "1969", "NATO", "😀"]
    assert tokens.lengths.numpy().tolist() == [0, 11]
    assert features["word_ids"][:3] == [2, 3, 0]
    assert features["shape_ids"] == [1, 7, 7, 4, 0, 6, 6, 7, 3, 2, 7]


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_subword_tokenizer_matches_checkpoint_tokenizer(family):
    texts = tf.constant(["Where is the cow's milk kept?", "It is in a fridge (the cold one), not in the CAFÉ."])
    tokens, expected = SubwordTokenizer(load_vocabulary(family))(texts), load_tokenizer(family)(texts)
    np.testing.assert_array_equal(tokens.ids, expected.values)
    np.testing.assert_array_equal(tokens.lengths, expected.row_lengths())


@pytest.mark.parametrize("family", ["bert", "roberta", "albert", "xlm-roberta", "modernbert"])
def test_reference_tokenizer_has_checkpoint_ids_and_word_offsets(family):
    texts = ["It's the 'state' fridge (don't ask), at £1, or so.", "", "CAFÉ 5°C 1,200.50 北京 😀 milk-cold; honey"]
    tokens = ReferenceTokenizer(load_vocabulary(family))(tf.constant(texts))
    reference = AutoTokenizer.from_pretrained(CHECKPOINTS / family)
    for text, start, length in zip(texts, tokens.starts.numpy(), tokens.lengths.numpy(), strict=True):
        assert tokens.ids[start : start + length].numpy().tolist() == reference.encode(text, add_special_tokens=False)
    encoding = reference(texts[0], add_special_tokens=False, return_offsets_mapping=True)
    for (start, end), (expected_start, expected_end) in zip(
        tokens.byte_offsets.numpy(), encoding.offset_mapping, strict=False
    ):
        words = texts[0].encode()[start:end].decode()
        assert texts[0][expected_start:expected_end].strip() in words
        assert " " not in words
    assert texts[2].encode()[slice(*tokens.byte_offsets[-1].numpy())] == b"honey"
