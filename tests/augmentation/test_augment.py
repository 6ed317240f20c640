import json
import subprocess
import sys

import pytest

from headhunter_tf import HeadhunterError, read_questions
from headhunter_tf.augmentation.augment import augment
from headhunter_tf.data.passages import read_squad
from tests.support import ROOT

FACTS = ROOT / "headhunter_tf/data/sample/facts.txt"
SQUAD = ROOT / "headhunter_tf/data/sample/passages-train.json"


@pytest.fixture
def spacy_model():
    pytest.importorskip("en_core_web_sm", reason="run: make spacy-model")


def test_printed_written_and_returned_questions_are_equal(tmp_path, run_cli):
    file = tmp_path / "synthetic.jsonl"
    questions = augment(corpus=FACTS, max_questions=30, options=3, cs_len=2, output=file)
    assert list(read_questions(str(file))) == questions
    assert [len(question.options) for question in questions] == [3] * 30
    output = run_cli("augment", f"--corpus={FACTS}", "--max_questions=30", "--options=3", "--cs_len=2")
    assert output == file.read_text()


def test_cloze_is_reproducible_across_processes_without_tensorflow_or_spacy():
    script = f"""
import sys
from headhunter_tf.augmentation.augment import augment
print(augment(corpus={str(FACTS)!r}, max_questions=50))
assert not {{"tensorflow", "spacy"}} & set(sys.modules)
"""
    output = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True, cwd=ROOT).stdout
    assert output.strip() == str(augment(corpus=FACTS, max_questions=50))


@pytest.mark.slow
def test_synthetic_questions_follow_kept_labels_and_cover_other_articles(spacy_model, tmp_path, run_cli):
    file = tmp_path / "synthetic.json"
    kept = augment(input=SQUAD, label_share=0.5, method="none")
    questions = augment(input=SQUAD, label_share=0.5, output=file)
    assert read_squad(str(file)) == questions
    assert questions[: len(kept)] == kept
    unlabelled_titles = {question.title for question in read_squad(str(SQUAD))} - {question.title for question in kept}
    assert {question.title for question in questions[len(kept) :]} == unlabelled_titles != set()
    output = run_cli("augment", f"--input={SQUAD}", "--label_share=0.5")
    assert json.loads(output) == json.loads(file.read_text())


@pytest.mark.slow
def test_corpus_without_labels_yields_answerable_and_unanswerable_questions(spacy_model):
    questions = augment(corpus=FACTS, method="naive")
    assert sum(not question.answers for question in questions) / len(questions) == pytest.approx(1 / 3, abs=0.1)


@pytest.mark.slow
def test_generator_is_trained_only_on_kept_labels(spacy_model, monkeypatch, tmp_path):
    arguments = {}

    def train_fake_generator(labelled, directory, hidden_size, optimizer, hardware):
        arguments.update(labelled=labelled, directory=directory, seed=optimizer.seed)
        return lambda samples: [f"Question {number}x?" for number in range(len(samples))]

    monkeypatch.setattr("headhunter_tf.augmentation.neural.train_generator", train_fake_generator)
    questions = augment(input=SQUAD, label_share=0.5, method="neural", output_dir=tmp_path, seed=3)
    kept = augment(input=SQUAD, label_share=0.5, method="none", seed=3)
    assert arguments == {"labelled": kept, "directory": str(tmp_path / "generator"), "seed": 3}
    assert questions[-1].text.startswith("Question ")


def test_existing_output_is_not_overwritten(tmp_path):
    (tmp_path / "existing.jsonl").write_text("existing")
    with pytest.raises(HeadhunterError, match="exists already"):
        augment(corpus=FACTS, output=tmp_path / "existing.jsonl")
    assert (tmp_path / "existing.jsonl").read_text() == "existing"


def test_corpus_without_questions_is_rejected(tmp_path):
    (tmp_path / "facts.txt").write_text("Milk is kept in a fridge.\n")
    with pytest.raises(HeadhunterError, match="no question with 4 options"):
        augment(corpus=tmp_path / "facts.txt", output=tmp_path / "synthetic.jsonl")
    assert not (tmp_path / "synthetic.jsonl").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "Give --corpus or --input"),
        ({"input": SQUAD, "method": "cloze"}, "--input has no effect"),
        ({"input": SQUAD, "options": 5}, "--options has no effect"),
        ({"input": SQUAD, "num_train_epochs": 1}, "--num_train_epochs has no effect"),
        ({"corpus": FACTS, "method": "none"}, "--corpus has no effect"),
        ({"corpus": FACTS, "method": "naive", "label_share": 0.5}, "--label_share needs --input"),
        ({"input": SQUAD, "label_share": 50}, "from 0 to 1"),
        ({"input": SQUAD, "label_share": 0, "method": "none"}, "no labelled question"),
    ],
)
def test_invalid_flags_are_rejected(flags, message):
    with pytest.raises(HeadhunterError, match=message):
        augment(**flags)
