import sys

import pytest

from headhunter_tf.augmentation.answer_candidates import AnswerExtractor
from headhunter_tf.augmentation.passage_questions import create_synthetic_questions
from headhunter_tf.augmentation.passage_sources import Passage, SourceData
from headhunter_tf.augmentation.rule_based import create_rule_based_generator
from headhunter_tf.data.passages import PassageQuestion, Span, validate_passage_question
from headhunter_tf.errors import HeadhunterError

CURIE = Passage("Science", "Zoë 😀 wrote this.  Marie Curie moved to Paris in 1891 and later studied radioactive ores.")
DARWIN = Passage("Science", "Charles Darwin sailed from England in 1831 and collected many small birds on the way.")


@pytest.fixture(scope="module")
def extractor():
    pytest.importorskip("en_core_web_sm", reason="run: make spacy-model")
    return AnswerExtractor("en_core_web_sm")


def create_questions(extractor, labelled=(), generate=None, **overrides):
    arguments = {"per_passage": 20, "unanswerable_share": 0, "seed": 0} | overrides
    data = SourceData(list(labelled), [CURIE, DARWIN])
    return create_synthetic_questions(data, extractor, generate or create_rule_based_generator(0), **arguments)


def test_rule_based_question_has_matching_question_word_and_sentence_context(extractor):
    questions = map(validate_passage_question, create_questions(extractor))
    text_by_answer = {question.answers[0].text: question.text for question in questions}
    sentence_words = set(CURIE.text.partition("this.")[2].rstrip(".").split())
    expected_words = {"Marie Curie": "Who", "Paris": "Where", "1891": "When", "radioactive ores": "What"}
    for answer, expected_word in expected_words.items():
        question_word, *context_words = text_by_answer[answer].rstrip("?").split()
        assert question_word == expected_word
        assert set(context_words) <= sentence_words - set(answer.split())


def test_sampled_answers_are_determined_by_seed(extractor):
    first, repeated, other = (create_questions(extractor, per_passage=2, seed=seed) for seed in (0, 0, 1))
    assert first == repeated != other
    assert [question.passage for question in first] == [CURIE.text] * 2 + [DARWIN.text] * 2


def test_labelled_answer_is_not_sampled(extractor):
    labelled = PassageQuestion("Where to?", CURIE.text, (Span("Paris", CURIE.text.index("Paris")),))
    all_answers = {question.answers[0].text for question in create_questions(extractor)}
    remaining_answers = {question.answers[0].text for question in create_questions(extractor, [labelled])}
    assert all_answers - remaining_answers == {"Paris"}


def test_unanswerable_question_uses_another_passage_of_same_article(extractor):
    unanswerable = [question for question in create_questions(extractor, unanswerable_share=1) if not question.answers]
    assert {question.passage for question in unanswerable if "Curie" in question.text} == {DARWIN.text}
    assert {question.passage for question in unanswerable if "Darwin" in question.text} == {CURIE.text}


def test_questions_containing_their_answer_are_dropped(extractor):
    def generate_with_answer(samples):
        return [f"Is it {candidate.answer.text.upper()}?" for _, candidate in samples]

    assert create_questions(extractor, generate=generate_with_answer) == []


def test_duplicate_questions_are_dropped(extractor):
    assert len(create_questions(extractor, generate=lambda samples: ["Why?"] * len(samples))) == 2


def test_missing_spacy_model_raises_with_hint():
    pytest.importorskip("spacy")
    with pytest.raises(HeadhunterError, match="python -m spacy download en_absent"):
        AnswerExtractor("en_absent")


def test_missing_spacy_raises_with_hint(monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(HeadhunterError, match=r"pip install .*augment"):
        AnswerExtractor("en_core_web_sm")
