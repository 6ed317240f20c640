import tensorflow as tf

from headhunter_tf.tasks.multiple_choice.exact_match import FACT, OPTION, QUESTION, compute_exact_match_features
from tests.tasks.multiple_choice.word_vocabulary import IGNORED_PIECES, PIECES, STEM_TABLE, encode_text


def test_word_forms_share_stem_and_ignored_pieces_have_none():
    stems = dict(zip(PIECES, STEM_TABLE, strict=True))
    assert stems["milk"] == stems["Ġmilk"] == stems["▁Milk"] != stems["cool"] == stems["cooling"] > 0
    assert not any(stems[piece] for piece in IGNORED_PIECES)


def test_feature_encodes_token_role_and_roles_with_same_stem_in_row():
    stem_ids = tf.gather(STEM_TABLE, encode_text("the milk fridge Ġmilk the fridge door milk"))
    roles = [QUESTION, QUESTION, OPTION, FACT, FACT, FACT, FACT, FACT]
    features = compute_exact_match_features(stem_ids, tf.constant([0] * 7 + [1]), tf.constant(roles)).numpy()
    assert (features // 8).tolist() == roles
    assert (features % 8).tolist() == [0, 1 + 4, 2 + 4, 1 + 4, 0, 2 + 4, 4, 4]
