"""Properties of the analyzer, on seeded random input."""

import string
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from headhunter_tf.config.common import LANGUAGES
from headhunter_tf.retrieval.bm25.analysis import Analyzer, get_term_pipeline
from headhunter_tf.retrieval.bm25.tokens import split_tokens

seeded = settings(derandomize=True, database=None, deadline=None)
extract_terms = Analyzer().extract_terms

WORDS = st.text(string.ascii_lowercase, min_size=2, max_size=12)
TEXTS = st.text() | st.text("aAIké 0159.,'-+#^/:%\u00ad\u200b³½冰箱ねงู")


@seeded
@given(TEXTS, st.sampled_from(LANGUAGES))
def test_both_indexes_get_the_same_terms(text, language):
    analyzer = Analyzer(language)
    embedded_terms = list(filter(None, get_term_pipeline(language).analyze(analyzer.tokenize(text))))
    assert " ".join(analyzer.extract_terms(text)).split() == embedded_terms


@seeded
@given(TEXTS, st.sampled_from(LANGUAGES), st.sampled_from(["phrase", "question"]))
def test_query_terms_are_a_subset_of_fact_terms(text, language, role):
    analyzer = Analyzer(language)
    assert set(analyzer.extract_terms(text, role)) <= set(analyzer.extract_terms(text))


@seeded
@given(st.text(string.ascii_letters + " "), st.sampled_from(["", "."]))
def test_fast_path_equals_tokenizer(text, suffix):
    tokens = [token for token in Analyzer().tokenize(text + suffix).split() if not token.endswith("_")]
    assert tokens == split_tokens(text + suffix, uses_decimal_comma=False)


@seeded
@given(st.text("aeéñüÅ냉장がパ ", max_size=20))
def test_terms_are_invariant_to_unicode_normalization(text):
    assert split_tokens(unicodedata.normalize("NFD", text), False) == split_tokens(text, False)


@seeded
@given(WORDS, WORDS, st.sampled_from("\u00ad\u200c\u200d\u2060\ufeff"))
def test_invisible_character_does_not_split_a_word(start, end, character):
    assert extract_terms(start + character + end) == extract_terms(start + end)


@seeded
@given(WORDS | st.integers(0, 10**9).map(str), st.sampled_from(["({})", "{}.", "“{}”", "{},", "{}?", "{}。"]))
def test_punctuation_adds_no_terms(text, template):
    assert extract_terms(template.format(text)) == extract_terms(text)


@seeded
@given(st.integers(0, 10**15), st.sampled_from(",' \u00a0\u202f"))
def test_grouped_integer_has_the_term_of_its_digits(number, separator):
    assert str(number) in extract_terms(f"{number:,}".replace(",", separator))
    assert Analyzer("german").extract_terms(f"{number:,}".replace(",", ".")) == [str(number)]


@seeded
@given(st.integers(0, 10**7), st.integers(1, 9999).filter(lambda fraction: fraction % 10))
def test_decimal_is_one_term_in_both_notations(integer, fraction):
    expected = [f"{integer}.{fraction}"]
    assert extract_terms(f"{integer:,}.{fraction}") == expected
    assert Analyzer("german").extract_terms(f"{integer},{fraction}") == expected


@seeded
@given(st.text("BKTX", min_size=1, max_size=4), st.integers(0, 99_999), st.sampled_from("-_\u2010\u2011\u2013"))
def test_part_number_is_invariant_to_connector_and_case(prefix, number, connector):
    assert extract_terms(f"{prefix}{connector}{number}") == extract_terms(f"{prefix.lower()}{number}")


@seeded
@given(*[st.text("牛奶放在冰箱里", min_size=1, max_size=6)] * 3)
def test_chinese_text_has_the_terms_of_every_substring(prefix, substring, suffix):
    assert set() < set(extract_terms(substring, "phrase")) <= set(extract_terms(prefix + substring + suffix))
