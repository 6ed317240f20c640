"""Tests the output of the answering commands without --model. The serving signature is a fake."""

import json

import pytest

from headhunter_tf.cli.main import main
from headhunter_tf.errors import STATUS_OK
from headhunter_tf.tasks.trained_model import TrainedModel

GUESS_MESSAGE = "guess without evidence"


@pytest.fixture(autouse=True)
def fake_signature(monkeypatch, tmp_path):
    """Predicts the second option, and no support. The working directory has quiz.csv and facts.txt."""
    row = {"prediction": 1, "probabilities": [0.2, 0.8], "fact_weights": [[1.0]], "evidence_line": 0}
    row |= {"support": 0.0, "truncated": False, "status": STATUS_OK}
    monkeypatch.setattr(TrainedModel, "_call_signature", lambda self, inputs, questions: [row] * len(questions))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "facts.txt").write_text("Milk is white.\n")
    (tmp_path / "quiz.csv").write_text(
        "question,A,B,answer\nWhere is milk?,oven,fridge,B\nWhere is ice?,oven,fridge,B\n"
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ("predict", "--input=quiz.csv"),
        ("evaluate", "--input=quiz.csv"),
        ("ask", "--json", "Where is milk?", "oven", "fridge"),
    ],
)
def test_missing_corpus_is_logged_once(run_cli, caplog, arguments):
    run_cli(*arguments, "--corpus=facts.txt")
    assert GUESS_MESSAGE not in caplog.text
    run_cli(*arguments)
    assert caplog.text.count(GUESS_MESSAGE) == 1


def test_ask_reports_guess_only_without_corpus_and_context(run_cli):
    arguments = ("ask", "Where is milk?", "oven", "fridge")
    assert GUESS_MESSAGE in run_cli(*arguments)
    assert GUESS_MESSAGE not in run_cli(*arguments, "--context=Milk is white.")
    assert "not found in the corpus" in run_cli(*arguments, "--corpus=facts.txt")


def test_require_support_abstains_in_jsonl_and_text(run_cli, tmp_path):
    arguments = ("predict", "--input=quiz.csv", "--corpus=facts.txt", "--require_support")
    assert [json.loads(line)["prediction"] for line in run_cli(*arguments).splitlines()] == [None, None]
    run_cli(*arguments, "--format=text", "--output=answers.txt")
    assert (tmp_path / "answers.txt").read_text("utf-8").count("Abstained. Best guess: fridge") == 2


def test_misspelled_run_directory_is_an_error(capsys, tmp_path):
    (tmp_path / "runs/mine").mkdir(parents=True)
    assert main(["ask", "--model=runs/mien", "Where is milk?", "oven", "fridge"]) == 1
    assert "runs/mien: this is not a run directory" in capsys.readouterr().err
