import dataclasses
import random
import string

import numpy as np
import pytest

from headhunter_tf.augmentation import neural
from headhunter_tf.augmentation.answer_candidates import AnswerCandidate
from headhunter_tf.augmentation.passage_sources import Passage
from headhunter_tf.config.training import HardwareSettings, OptimizerSettings
from headhunter_tf.data.passages import PassageQuestion, Span
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage.run_directory import RunDirectory
from tests.tiny import read_best_weights


def create_labelled_questions(count, seed):
    """Every name is unique, so it must be copied. The question depends on which span is the answer."""
    rng, questions = random.Random(seed), []
    for _ in range(count):
        name, town = ("".join(rng.choices(string.ascii_lowercase, k=8)).title() for _ in range(2))
        year = str(rng.randrange(1000, 2000))
        passage = f"{name} came to {town} in {year}."
        text, answer = rng.choice([(f"Where did {name} settle?", town), (f"When was {town} reached?", year)])
        questions.append(PassageQuestion(text, passage, (Span(answer, passage.index(answer)),)))
    return questions


TRAIN_QUESTIONS = create_labelled_questions(160, seed=0)


def train_generator(directory, questions=TRAIN_QUESTIONS, stop_at_step=None):
    optimizer = OptimizerSettings(learning_rate=0.02, num_train_epochs=8)
    hardware = HardwareSettings(train_batch_size=16, precision="float32", stop_at_step=stop_at_step)
    return neural.train_generator(questions, str(directory), 16, optimizer, hardware)


def create_samples(questions):
    return [
        (Passage.from_question(question), AnswerCandidate(question.answers[0], "", "", "", True))
        for question in questions
    ]


@pytest.fixture(scope="module")
def generator_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("generator")


@pytest.fixture(scope="module")
def generate_questions(generator_directory):
    """The generator that is trained in `generator_directory`."""
    return train_generator(generator_directory)


@pytest.mark.slow
def test_generator_conditions_on_answer_and_copies_unseen_names(generate_questions):
    unseen = create_labelled_questions(20, seed=1)
    assert generate_questions(create_samples(unseen)) == [question.text for question in unseen]


@pytest.mark.slow
@pytest.mark.usefixtures("generate_questions")
def test_resumed_generator_matches_uninterrupted_run(generator_directory, tmp_path):
    run = RunDirectory(str(tmp_path))
    train_generator(tmp_path, stop_at_step=13)
    assert run.read_final_metrics() is None
    train_generator(tmp_path)
    np.testing.assert_equal(read_best_weights(tmp_path), read_best_weights(generator_directory))
    assert run.read_best_metrics() == RunDirectory(str(generator_directory)).read_best_metrics()


@pytest.mark.slow
def test_finished_generator_is_reused_without_training(generate_questions, generator_directory, monkeypatch):
    monkeypatch.delattr("headhunter_tf.training.fit.TrainingLoop")
    samples = create_samples(create_labelled_questions(3, seed=2))
    assert train_generator(generator_directory)(samples) == generate_questions(samples)


@pytest.mark.slow
@pytest.mark.usefixtures("generate_questions")
def test_directory_of_another_generator_is_rejected(generator_directory):
    with pytest.raises(HeadhunterError, match="another set of labelled questions"):
        train_generator(generator_directory, TRAIN_QUESTIONS[:-1])


def test_directory_with_other_files_is_rejected(tmp_path):
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(HeadhunterError, match="holds other files"):
        train_generator(tmp_path)


def test_training_requires_answerable_questions(tmp_path):
    with pytest.raises(HeadhunterError, match="--method=naive"):
        train_generator(tmp_path, [dataclasses.replace(question, answers=()) for question in TRAIN_QUESTIONS])
