"""`--method=neural`: trains or resumes the question generator on the kept labels."""

from collections.abc import Sequence

from absl import logging

from headhunter_tf.augmentation.passage_questions import GenerateFunction
from headhunter_tf.config.training import HardwareSettings, OptimizerSettings
from headhunter_tf.data.passages import PassageQuestion
from headhunter_tf.data.splits import split_train_dev
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.modeling.weights import assign_weights
from headhunter_tf.storage import migrations, paths
from headhunter_tf.storage.job_directory import JobManifest
from headhunter_tf.storage.manifest import ManifestFile
from headhunter_tf.storage.run_directory import RunDirectory
from headhunter_tf.tasks.question_generation.decoding import generate_questions
from headhunter_tf.tasks.question_generation.model import QuestionGenerator
from headhunter_tf.tasks.question_generation.training import GeneratorTrainable, PaddedExamples
from headhunter_tf.tasks.question_generation.vocabulary import GeneratorVocabulary, Source
from headhunter_tf.training.devices import find_devices
from headhunter_tf.training.fit import run_training_job
from headhunter_tf.training.job import ACCURACY, TrainingJob, create_training_identity

_MANIFEST = ManifestFile("generator.json", [migrations.migrate_generator_v1])
_DEV_FRACTION = 0.05


def train_generator(
    labelled: Sequence[PassageQuestion],
    directory: str,
    hidden_size: int,
    optimizer: OptimizerSettings,
    hardware: HardwareSettings,
) -> GenerateFunction:
    """Trains in `directory` on the answerable questions. Those of a few passages are held out as the dev set."""
    answerable = [question for question in labelled if question.answers]
    if len({question.passage for question in answerable}) < 2:
        cause = "--method=neural learns from answered questions about at least 2 passages"
        raise HeadhunterError(cause, hint="Give more with --input and --label_share, or use --method=naive.")
    datasets = []
    for split in split_train_dev(answerable, _DEV_FRACTION, lambda each: paths.compute_fingerprint(each.passage)):
        sources = [Source.from_answer(each.answers[0], each.passage) for each in split if each.answers]
        datasets.append((sources, [each.text for each in split]))
    logging.info("The generator has %d training and %d dev questions", *(len(texts) for _, texts in datasets))
    vocabulary, devices = GeneratorVocabulary(*datasets[0]), find_devices(None)
    if devices.worker_count > 1:
        raise HeadhunterError("augment runs on one machine", hint="Unset TF_CONFIG.")
    with devices.strategy.scope():
        model = QuestionGenerator(len(vocabulary.words), vocabulary.output_size, hidden_size)
    assign_weights(model, model.create_initial_weights(optimizer.seed), "the generator")
    with devices.place_on_host():
        train, dev = (PaddedExamples(vocabulary.encode_batch(*dataset)) for dataset in datasets)
    trainable = GeneratorTrainable(model, train, dev, vocabulary.output_size)

    identity = create_training_identity(optimizer, hardware.get_update_size(devices.replica_count))
    identity["set of labelled questions"] = {"checksum": paths.compute_fingerprint(datasets)}
    identity["hidden_size"] = hidden_size
    run, manifest = RunDirectory(directory, _MANIFEST), JobManifest(task="question_generation", identity=identity)
    run_training_job(TrainingJob(run, manifest, optimizer, hardware, ACCURACY, lambda *_: trainable), devices)
    with run.open_best_model() as (weights, _):
        assign_weights(model, weights, run.path)
    return lambda samples: generate_questions(
        model, vocabulary, [Source.from_answer(candidate.answer, passage.text) for passage, candidate in samples]
    )
