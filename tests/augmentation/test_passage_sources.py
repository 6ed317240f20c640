import json

import pytest

from headhunter_tf.augmentation.passage_sources import Passage, read_source_data, sample_articles
from headhunter_tf.data.passages import PassageQuestion, Span, write_squad
from headhunter_tf.errors import HeadhunterError

QUESTIONS = [
    PassageQuestion(
        f"Question {question}?",
        f"Passage {passage} of {article}.",
        (Span("Passage", 0),),
        f"{article}-{passage}-{question}",
        f"Article {article}",
    )
    for article in range(8)
    for passage in range(2)
    for question in range(3)
]


def get_titles(items):
    return {item.title for item in items}


@pytest.fixture
def squad_path(tmp_path):
    write_squad(QUESTIONS, str(tmp_path / "squad.json"))
    return str(tmp_path / "squad.json")


def test_larger_share_selects_superset():
    samples = [sample_articles(QUESTIONS, share, seed=0) for share in (0, 0.01, 0.5, 0.75, 1)]
    assert [len(sample) for sample in samples] == [0, 6, 24, 36, 48]
    assert set(samples[1]) < set(samples[2]) < set(samples[3])
    assert sample_articles(QUESTIONS, 0.5, seed=1) != samples[2]


def test_labelled_and_unlabelled_articles_are_disjoint(squad_path):
    data = read_source_data(squad_path, (), 0.5, seed=0)
    assert len(get_titles(data.labelled)) == len(get_titles(data.passages)) == 4
    assert get_titles(data.labelled).isdisjoint(get_titles(data.passages))


def test_labelled_passages_are_used_when_none_is_unlabelled(squad_path):
    data = read_source_data(squad_path, (), 1, seed=0)
    assert data.labelled == QUESTIONS
    assert len(data.passages) == 16


def test_corpus_passages_take_precedence_over_labelled_passages(squad_path, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.txt").write_text("The river has exactly ten bridges in the old town. " * 15)
    passages = read_source_data(squad_path, [str(tmp_path / "docs")], 1, seed=0).passages
    assert [(passage.title, len(passage.text.split())) for passage in passages] == [("a.txt", 100), ("a.txt", 50)]


@pytest.mark.parametrize("questions", [{}, {"qas": []}, {"qas": [{"question": "Unanswered?"}]}])
def test_squad_file_without_labels_is_accepted(tmp_path, questions):
    path = tmp_path / "unlabelled.json"
    path.write_text(json.dumps({"data": [{"title": "T", "paragraphs": [{"context": "Some text.", **questions}]}]}))
    data = read_source_data(str(path), (), 1, seed=0)
    assert (data.labelled, data.passages) == ([], [Passage("T", "Some text.")])


@pytest.mark.parametrize(
    "content", [[], {"data": []}, {"data": [3]}, {"data": [{"paragraphs": [{"context": "A."}, {"context": 3}]}]}]
)
def test_malformed_squad_file_is_rejected(tmp_path, content):
    (tmp_path / "bad.json").write_text(json.dumps(content))
    with pytest.raises(HeadhunterError, match=r"bad\.json"):
        read_source_data(str(tmp_path / "bad.json"), (), 1, seed=0)
