"""SQuAD 2.0's exact match and F1, computed by Model Garden's scorer. Does not import TensorFlow."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from official.nlp.tools import squad_evaluate_v2_0

from headhunter_tf.data.passages import PassageQuestion, read_json, to_squad
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.tasks.extractive_qa.answer import PassageAnswer

_METRIC_NAMES = [f"{prefix}{name}" for prefix in ("", "HasAns_", "NoAns_") for name in ("exact", "f1", "total")]
_MISSING_PREDICTION = "\0"  # Always scores 0: it is neither an abstention nor a word of any answer.
_FORMAT_HINT = 'Predictions must be one JSON object that maps question ids to answers, with "" for no answer.'


def compute_metrics(questions: Sequence[PassageQuestion], texts: Sequence[str]) -> dict[str, Any]:
    """Returns `exact` and `f1` (0 to 100; None without labels) and the labelled `total`. An empty text abstains.

    The prefixes `HasAns_` and `NoAns_` give the same for the answerable and the unanswerable questions, and
    `unlabelled` counts the questions without a label. Each is omitted if there are no such questions.
    """
    pairs = enumerate(zip(questions, texts, strict=True))
    predictions = {str(index): text for index, (question, text) in pairs if question.answers is not None}
    metrics: dict[str, Any] = {"exact": None, "f1": None, "total": 0}
    if predictions:
        dataset = to_squad(dataclasses.replace(questions[int(key)], id=key) for key in predictions)["data"]
        scores = squad_evaluate_v2_0.evaluate(dataset, predictions)
        metrics = {name: scores[name] for name in _METRIC_NAMES if name in scores}
    unlabelled_count = len(questions) - len(predictions)
    return {**metrics, "unlabelled": unlabelled_count} if unlabelled_count else metrics


def score_answers(answers: Iterable[PassageAnswer]) -> dict[str, Any]:
    """`compute_metrics` for `answers`, with the number that are `truncated` if there are any.

    For answers from a corpus, `supported` is the fraction that it states.
    """
    answers = list(answers)
    metrics = compute_metrics([answer.question for answer in answers], [answer.text for answer in answers])
    if verified := [answer.supported for answer in answers if answer.provenance.corpus]:
        metrics["supported"] = sum(verified) / len(verified)
    truncated_count = sum(bool(answer.truncated) for answer in answers)
    return {**metrics, "truncated": truncated_count} if truncated_count else metrics


def compute_f1(question: PassageQuestion, text: str) -> float:
    """Returns the F1 of `text` on a labelled `question`, from 0 to 1."""
    return float(compute_metrics([question], [text])["f1"] / 100)


def score_predictions(questions: Sequence[PassageQuestion], predictions: Mapping[str, str]) -> dict[str, Any]:
    """`compute_metrics` for `predictions` by question id. Questions without one score 0 and count as `missing`."""
    missing_count = sum(question.id not in predictions for question in questions)
    if missing_count == len(questions):
        example = f", such as {questions[0].id!r:.80}" if questions else ""
        raise HeadhunterError(f"the predictions have none of the questions' ids{example}")
    metrics = compute_metrics(questions, [predictions.get(question.id, _MISSING_PREDICTION) for question in questions])
    return {**metrics, "missing": missing_count} if missing_count else metrics


def read_predictions(path: str) -> dict[str, str]:
    predictions = read_json(path)
    if not isinstance(predictions, dict):
        raise HeadhunterError("the file is not a JSON object", file=path, hint=_FORMAT_HINT)
    for key, text in predictions.items():
        if not isinstance(text, str):
            raise HeadhunterError(f"the answer to {key!r:.80} is not text: {text!r:.80}", file=path, hint=_FORMAT_HINT)
    return predictions
