"""Compares the change in the predicted option's score from removing its top-weighted fact and a random fact."""

import argparse
import dataclasses
import math
import random

import numpy as np

from headhunter_tf import Answer, Headhunter, Option, Question


def remove_fact(answer: Answer, fact_index: int) -> Question:
    options = list(answer.question.options)
    prediction = int(np.argmax(answer.probabilities))
    facts = options[prediction].facts or ()
    options[prediction] = Option(options[prediction].text, facts[:fact_index] + facts[fact_index + 1 :])
    return dataclasses.replace(answer.question, options=tuple(options))


def compute_log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--input", required=True)
    arguments = parser.parse_args()
    model, rng = Headhunter.load(arguments.model), random.Random(0)
    cases = [
        (answer, prediction, answer.weights[prediction])
        for answer in model.predict(arguments.input)
        if answer.weights and len(answer.weights[prediction := int(np.argmax(answer.probabilities))]) > 1
    ]
    removed_indices = {
        "top-weighted": [int(np.argmax(weights)) for *_, weights in cases],
        "random": [rng.randrange(len(weights)) for *_, weights in cases],
    }
    print(f"{len(cases)} questions whose predicted option has at least 2 facts; means with their standard errors\n")
    print("| Fact left out | Absolute change in score | Drop in score |\n|---|---|---|")
    for name, fact_indices in removed_indices.items():
        ablated_answers = model.predict(
            remove_fact(answer, index) for (answer, *_), index in zip(cases, fact_indices, strict=True)
        )
        score_drops = np.array(
            [
                compute_log_odds(answer.probabilities[prediction]) - compute_log_odds(ablated.probabilities[prediction])
                for (answer, prediction, _), ablated in zip(cases, ablated_answers, strict=True)
            ]
        )
        cells = [
            f"{values.mean():.3f} ± {values.std() / math.sqrt(len(values)):.3f}"
            for values in (np.abs(score_drops), score_drops)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
