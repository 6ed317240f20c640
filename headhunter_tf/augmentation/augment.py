"""Generates training questions where labelled ones are scarce."""

import itertools
import json
from typing import Any

from absl import logging
from tqdm import tqdm

from headhunter_tf import runtime
from headhunter_tf.augmentation.answer_candidates import AnswerExtractor
from headhunter_tf.augmentation.cloze import ClozeGenerator
from headhunter_tf.augmentation.passage_questions import GenerateFunction, create_synthetic_questions
from headhunter_tf.augmentation.passage_sources import read_source_data
from headhunter_tf.augmentation.rule_based import create_rule_based_generator
from headhunter_tf.config.augmentation import AugmentSettings
from headhunter_tf.config.training import HardwareSettings, OptimizerSettings
from headhunter_tf.data.passages import PassageQuestion, to_squad
from headhunter_tf.data.question import Question
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.corpus.corpus import Corpus
from headhunter_tf.retrieval.corpus_retriever import open_retriever
from headhunter_tf.storage import paths
from headhunter_tf.storage.output_checks import check_outputs

_SQUAD_UNANSWERABLE_SHARE = 1 / 3


def augment(**flags: Any) -> list[Any]:
    """Returns `Question`s, or `PassageQuestion`s with the kept labels first. See `AugmentSettings` for `flags`."""
    return generate_questions(AugmentSettings.from_flags(**flags))[0]


def generate_questions(settings: AugmentSettings) -> tuple[list[Any], str]:
    """Returns the questions and their serialized form, which is also written to `settings.output` if that is set."""
    check_outputs({"output": settings.output}, settings)
    if settings.resolved_method == "neural":
        check_outputs({"output_dir": settings.run_directory, "output": settings.output}, settings, are_directories=True)
    if settings.output and paths.path_exists(settings.output):
        raise HeadhunterError("it exists already", file=settings.output, hint="Delete it, or choose another --output.")
    questions: list[Any]
    if settings.resolved_method == "cloze":
        questions = _generate_cloze_questions(settings)
        records = [question.to_json() for question in questions]
    else:
        questions = _generate_passage_questions(settings)
        records = [to_squad(questions)]
    serialized = "".join(f"{json.dumps(record)}\n" for record in records)
    if settings.output:
        paths.write_bytes(settings.output, serialized.encode())
    return questions, serialized


def _generate_cloze_questions(settings: AugmentSettings) -> list[Question]:
    retriever = open_retriever(settings)
    assert retriever
    facts = list(Corpus(settings.corpus, settings.cache_directory).iter_facts())
    candidates = ClozeGenerator(facts, retriever, option_count=settings.options, seed=settings.seed).generate_questions(
        fact_count=settings.cs_len, mode=settings.cs_mode, withheld_share=settings.withheld_share
    )
    sample = itertools.islice(candidates, settings.max_questions)
    if not (questions := list(tqdm(sample, "Generating", leave=False, unit=" questions", disable=None))):
        raise HeadhunterError(
            f"no question with {settings.options} options can be generated from this corpus",
            hint="Distractors come from English facts with similar wording. Add facts, or lower --options.",
        )
    logging.info("Generated %d questions from %d facts", len(questions), len(facts))
    return questions


def _generate_passage_questions(settings: AugmentSettings) -> list[PassageQuestion]:
    data = read_source_data(
        settings.input, settings.corpus, settings.label_share, settings.seed, settings.column, settings.cache_directory
    )
    labelled = data.labelled
    if settings.resolved_method == "none":
        if not labelled:
            raise HeadhunterError("no labelled question is kept", file=settings.input)
        return labelled
    extractor = AnswerExtractor(settings.spacy_model)  # Before training, so that a missing model fails early.
    if (share := settings.unanswerable_share) is None:
        share = sum(not each.answers for each in labelled) / len(labelled) if labelled else _SQUAD_UNANSWERABLE_SHARE
    generate = _create_generator(labelled, settings)
    synthetic = create_synthetic_questions(
        data, extractor, generate, per_passage=settings.per_passage, unanswerable_share=share, seed=settings.seed
    )
    if not synthetic:
        hint = "They must be English sentences, and a generator needs enough labels and epochs to learn."
        raise HeadhunterError("no new question could be generated from these passages", hint=hint)
    logging.info(
        f"Kept {len(labelled)} labelled questions, and generated {len(synthetic)} from {len(data.passages)} passages, "
        f"{sum(not question.answers for question in synthetic)} of them unanswerable"
    )
    return labelled + synthetic


def _create_generator(labelled: list[PassageQuestion], settings: AugmentSettings) -> GenerateFunction:
    if settings.resolved_method == "naive":
        return create_rule_based_generator(settings.seed)
    runtime.configure_tensorflow()
    from headhunter_tf.augmentation.neural import train_generator

    rate, epochs = settings.learning_rate, settings.num_train_epochs
    optimizer = OptimizerSettings(learning_rate=rate, num_train_epochs=epochs, seed=settings.seed)
    hardware = HardwareSettings(train_batch_size=settings.train_batch_size, precision="float32")
    return train_generator(labelled, settings.run_directory, settings.hidden_size, optimizer, hardware)
