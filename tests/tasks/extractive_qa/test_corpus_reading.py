"""Reading a corpus, with a fake reader whose confidence in each word is given."""

import pytest

from headhunter_tf import PassageAnswer, PassageQuestion, Span
from headhunter_tf.config.common import CorpusSettings
from headhunter_tf.retrieval.corpus_retriever import open_retriever
from headhunter_tf.tasks.extractive_qa.corpus_reading import (
    DECISIVE_CONFIDENCE,
    SUPPORT_THRESHOLD,
    answer_from_corpus,
    apply_rank_prior,
)

QUESTION = PassageQuestion("Who founded the company?", answers=(Span("Ada"),), id="founder")


@pytest.fixture(scope="module")
def retriever(tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpus")
    (directory / "first.md").write_text("# Company\n\nThe company was founded by Ada. It sells kites.\n")
    (directory / "second.md").write_text("# Staff\n\n- Bo\n- Cy leads the company\n")
    return open_retriever(CorpusSettings(corpus=[str(directory)]), "passage")


def answer_question(retriever, confidences, question=QUESTION):
    """Returns the answer, and the passages that were read."""
    passages = []

    def read_passages(questions):
        for each in questions:
            passages.append(each.passage)
            word = next(word for word in confidences if word in each.passage)
            yield PassageAnswer(each, Span(word, each.passage.index(word)), confidences[word], abstained=False)

    return answer_from_corpus([question], retriever, 4, read_passages)[0], passages


def test_decisive_first_passage_is_the_only_one_read(retriever):
    answer, passages = answer_question(retriever, {"Ada": DECISIVE_CONFIDENCE, "Cy": 0.999})
    assert (answer.text, answer.supported, answer.source, len(passages)) == ("Ada", True, "first.md:3", 1)
    assert answer.evidence.sentence == "The company was founded by Ada."
    assert (answer.question.id, answer.question.answers) == (QUESTION.id, QUESTION.answers)


def test_later_passage_wins_with_offsets_into_its_original_text(retriever):
    answer, passages = answer_question(retriever, {"Ada": 0.1, "Cy": 0.9})
    assert passages[1] == "Staff.\n- Bo.\n- Cy leads the company."
    assert (answer.text, answer.evidence.sentence) == ("Cy", "- Cy leads the company")
    assert answer.question.passage[answer.best.start : answer.best.end] == "Cy"
    assert answer.confidence == apply_rank_prior(0.9, 1) < 0.9


def test_span_excludes_the_period_that_ends_a_list_item(retriever):
    assert answer_question(retriever, {"Ada": 0.1, "Bo.": 0.9})[0].text == "Bo"


def test_rank_decides_between_similar_confidences(retriever):
    assert answer_question(retriever, {"Ada": 0.5, "Cy": 0.52})[0].text == "Ada"


def test_low_confidence_abstains_but_keeps_the_best_span(retriever):
    answer, _ = answer_question(retriever, {"Ada": SUPPORT_THRESHOLD - 0.01, "Cy": 0.01})
    assert (answer.text, answer.supported, answer.best.text) == ("", False, "Ada")


def test_own_passage_is_read_before_the_corpus(retriever):
    question = PassageQuestion(QUESTION.text, "It is old. Di founded\nit. It is big.")
    answer, _ = answer_question(retriever, {"Di": 0.99}, question)
    assert (answer.text, answer.source, answer.evidence.sentence) == ("Di", "", "Di founded\nit.")
