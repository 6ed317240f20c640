"""Scoring of SQuAD predictions. No model runs here."""

import json

import pytest

import headhunter_tf
from headhunter_tf import HeadhunterError, PassageQuestion
from headhunter_tf.cli.main import main
from tests.tasks.extractive_qa.tiny_reader import QUESTIONS, write_passage_dataset


def test_predictions_file_is_scored_without_model(tmp_path, capsys):
    write_passage_dataset(tmp_path)
    # In order: exact after normalization, F1 0.5, correct abstention, wrong abstention, exact, false answer, missing.
    predictions = {"milk": "In a fridge!", "cakes": "sells 1,200 cakes", "sings": "", "bees": "", "wool": "Sheep"}
    (tmp_path / "p.json").write_text(json.dumps(predictions | {"swim": "Bees", "unknown_id": "ignored"}))
    assert main(["evaluate", f"--input={tmp_path}/dev.json", f"--predictions={tmp_path}/p.json"]) == 0
    assert json.loads(capsys.readouterr().out) == pytest.approx(
        {"exact": 300 / 7, "f1": 350 / 7, "total": 7, "missing": 1}
        | {"HasAns_exact": 40, "HasAns_f1": 50, "HasAns_total": 5}
        | {"NoAns_exact": 50, "NoAns_f1": 50, "NoAns_total": 2}
    )


def test_missing_prediction_is_wrong_and_unlabelled_question_is_skipped():
    questions = [QUESTIONS[2], PassageQuestion("Who?", "Me.", id="new")]
    metrics = headhunter_tf.score(questions, {"new": "Me"})
    assert (metrics["f1"], metrics["total"], metrics["missing"], metrics["unlabelled"]) == (0, 1, 1, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[]", "not a JSON object"),
        ('{"milk": null}', "'milk' is not text"),
        ('{"a": ""}', "none of the questions' ids"),
    ],
)
def test_invalid_predictions_are_rejected(tmp_path, content, message):
    (tmp_path / "p.json").write_text(content)
    with pytest.raises(HeadhunterError, match=message):
        headhunter_tf.score(QUESTIONS, tmp_path / "p.json")
