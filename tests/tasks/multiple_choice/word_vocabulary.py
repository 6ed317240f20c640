"""A vocabulary of whole words, for tests that specify token ids as text."""

from msgspec.structs import replace

from headhunter_tf.tasks.multiple_choice.exact_match import create_stem_table
from tests.tiny import load_vocabulary

IGNORED_PIECES = ["[CLS]", "[SEP]", "the", "is", ".", "##s"]
PIECES = [
    *IGNORED_PIECES,
    *("milk", "Ġmilk", "▁Milk", "cold", "colder", "cool", "cooling", "fridge", "ice", "box", "door", "hum", "kept"),
]
STEM_TABLE = create_stem_table(replace(load_vocabulary("bert"), pieces=PIECES, special_ids=[0, 1]))


def encode_text(text):
    return [PIECES.index(word) for word in text.split()]
