import huggingface_hub
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from headhunter_tf.config.answering import DEFAULT_MODEL
from headhunter_tf.modeling.backbones.t5 import T5Backbone
from headhunter_tf.tokenization.tokenizer import Tokenizer
from headhunter_tf.tokenization.vocabulary import read_vocabulary
from tests.support import CHECKPOINTS, FAMILIES, ROOT
from tests.tiny import load_tokenizer, load_vocabulary

EDGE_CASES = [
    "Café  STRAßE 你好 😀",
    "ΟΔΟΣ İstanbul",
    "  two  spaces,\ta tab\n\nand lines  ",
    "a\u00a0b\u2003 c\u200bd\ufeff",
    "``quoted'' don't I'LL",
    "한국어 ひらがな が हिन्दी العربية",
    "👨‍👩‍👧 ❤️ ﬁne ① ½ ™",
    "a\x0bb\x0cc\x1fd\x85e",
    "1,000.5$ ^_^ «x»",
    "abcdefghij" * 10 + "k",
    "cafe\u0301" + " " * 49 + "x|||IP_ADDRESS||| [unused0]'s \n   b",
    "",
]
SAMPLE_FACTS = (ROOT / "headhunter_tf/data/sample/facts.txt").read_text().splitlines()
HUB_MODELS = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "albert/albert-base-v2",
    "distilbert/distilbert-base-cased-distilled-squad",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "answerdotai/ModernBERT-base",
]


@pytest.mark.slow
@pytest.mark.parametrize("name", HUB_MODELS)
def test_ids_match_hub_tokenizer(name):
    try:
        directory = huggingface_hub.snapshot_download(name, allow_patterns=["config.json", "token*.json"])
    except OSError:
        pytest.skip("the hub is unreachable")
    texts = EDGE_CASES + SAMPLE_FACTS
    expected = AutoTokenizer.from_pretrained(directory)(texts, add_special_tokens=False)["input_ids"]
    assert Tokenizer(read_vocabulary(directory))(tf.constant(texts)).to_list() == expected


@pytest.mark.slow
def test_t5_ids_match_hub_tokenizer():
    try:
        directory = huggingface_hub.snapshot_download(DEFAULT_MODEL, allow_patterns=["config.json", "token*.json"])
    except OSError:
        pytest.skip("the hub is unreachable")
    texts = EDGE_CASES + SAMPLE_FACTS
    expected = AutoTokenizer.from_pretrained(directory)(texts, add_special_tokens=False)["input_ids"]
    assert Tokenizer(T5Backbone().read_vocabulary(directory))(tf.constant(texts)).to_list() == expected


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "xlm-roberta", "mpnet", "modernbert"])
def test_ids_match_reference_on_random_text(family):
    reference = AutoTokenizer.from_pretrained(CHECKPOINTS / family)

    @settings(derandomize=True, max_examples=25, deadline=None, database=None)
    @given(st.lists(st.text("abtheST 's.,!-09\t\néßΣ你😀\u00a0\u0301", max_size=30), min_size=1, max_size=20))
    def assert_ids_match(texts):
        expected = reference(texts, add_special_tokens=False)["input_ids"]
        assert load_tokenizer(family)(tf.constant(texts)).to_list() == expected

    assert_ids_match()


@pytest.mark.parametrize("family", FAMILIES)
def test_quotes_and_added_tokens_match_reference(family):
    texts = ["``a'' b", "a      b  [unused0]c |||IP_ADDRESS|||", ""]
    expected = AutoTokenizer.from_pretrained(CHECKPOINTS / family)(texts, add_special_tokens=False)["input_ids"]
    assert load_tokenizer(family)(tf.constant(texts)).to_list() == expected
    assert load_vocabulary(family).keep_quotes == (family == "xlm-roberta")


@pytest.mark.parametrize("family", FAMILIES)
def test_special_token_in_input_is_tokenized_as_plain_text(family):
    vocabulary = load_vocabulary(family)
    ids = load_tokenizer(family)(tf.constant(["a [SEP] b </s> [CLS] <s>", "[SEP]", "</s>"])).values.numpy()
    assert len(ids) > 10
    assert not {vocabulary.sep_id, vocabulary.cls_id} & set(ids)
