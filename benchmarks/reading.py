"""Measures the pretrained reader's accuracy, calibration, evidence and support, and prints one JSON line per set.

python -m benchmarks.reading DATA --sets held_out onestopqa --ablate
"""

import argparse
import collections
import dataclasses
import json
import random
import statistics
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.reading_data import DEVELOPMENT_SETS, EVALUATION_SETS, QuestionSet
from headhunter_tf import Answer, Question, runtime
from headhunter_tf.config.answering import DEFAULT_MODEL
from headhunter_tf.config.common import DEFAULT_EMBEDDING_MODEL
from headhunter_tf.inference import retrieval_models
from headhunter_tf.tasks.multiple_choice.api import MultipleChoiceModel
from headhunter_tf.tasks.multiple_choice.metrics import compute_metrics

Predict = Callable[[Iterable[Question], Path | None], list[Answer]]


def create_predict_function(model_name: str) -> Predict:
    """The models of all corpora share T5 and the embedder, because loading them again would dominate the ablation."""
    predictor, embedder = None, retrieval_models.EmbeddingModel(DEFAULT_EMBEDDING_MODEL)

    def predict_answers(questions: Iterable[Question], corpus: Path | None) -> list[Answer]:
        nonlocal predictor
        with mock.patch.object(retrieval_models, "EmbeddingModel", return_value=embedder):
            model = MultipleChoiceModel.load(model_name, corpus=[corpus] if corpus else [])
        model._predictor = predictor
        answers = list(model.predict(questions))
        predictor = model._predictor
        return answers

    return predict_answers


def measure_set(question_set: QuestionSet, predict: Predict, ablate: bool) -> dict[str, Any]:
    answers = predict(question_set.questions, question_set.corpus)
    metrics = compute_metrics(answers)
    results = {name: metrics[name] for name in ("count", "accuracy", "calibration_error")}
    results["unsupported"] = _compute_unsupported_rate(answers)
    outcomes = collections.defaultdict(list)
    for answer in answers:
        outcomes[dict(answer.question.extra).get("kind")].append(bool(answer.is_correct))
    if len(outcomes) > 1:
        results["accuracy_by_kind"] = {kind: round(statistics.mean(each), 3) for kind, each in outcomes.items()}
    if question_set.corpus:
        correct_answers = (answer for answer in answers if answer.is_correct)
        results["evidence_in_source"] = statistics.mean(map(question_set.has_source_evidence, correct_answers))
    if question_set.unanswerable_questions:
        unanswerable = predict(question_set.unanswerable_questions, question_set.corpus)
        results["unsupported_unanswerable"] = _compute_unsupported_rate(unanswerable)
    if ablate and question_set.corpus:
        with tempfile.TemporaryDirectory() as directory:
            groups = question_set.iter_ablated_corpora(question_set.questions, Path(directory))
            ablated = [answer for group in groups for answer in predict(group, Path(directory))]
        results["unsupported_without_source"] = _compute_unsupported_rate(ablated)
    return results


def _compute_unsupported_rate(answers: list[Answer]) -> float:
    return statistics.mean(not answer.supported for answer in answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds onestopqa/, squad-choices/ and mctest/")
    parser.add_argument("--sets", nargs="+", choices=DEVELOPMENT_SETS + EVALUATION_SETS, default=EVALUATION_SETS)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--ablate", action="store_true", help="also answer each question without its source paragraph")
    parser.add_argument("--max_questions", type=int, default=1000, help="a larger set is sampled, with a fixed seed")
    arguments = parser.parse_args()
    with runtime.tune_process():
        predict = create_predict_function(arguments.model)
        for name in arguments.sets:
            question_set = QuestionSet.load(name, arguments.data)
            if len(question_set.questions) > arguments.max_questions:
                sample = random.Random(0).sample(question_set.questions, arguments.max_questions)
                question_set = dataclasses.replace(question_set, questions=sample)
            results = measure_set(question_set, predict, arguments.ablate)
            print(json.dumps({"set": name, **results}), flush=True)


if __name__ == "__main__":
    main()
