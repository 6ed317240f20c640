"""Properties that hold for any weights, on the tiny random T5."""

import dataclasses
import logging

import pytest

from headhunter_tf import Headhunter, HeadhunterError, Option, Question
from tests.inference.fake_server import FakeServer
from tests.support import CHECKPOINTS, MILK

DOCUMENTS = {
    "kitchen.md": "# Kitchen\n\n## Fridge\n\nIt keeps milk cold. It weighs 23 kg.\n\n## Oven\n\nIt bakes bread.\n",
    "garden.md": "# Garden\n\nBees make honey in summer. The shed holds a spade and a rake.\n",
}


def create_question(text, *options, **fields):
    return Question(text, tuple(map(Option, options)), **fields)


QUESTIONS = [
    create_question("Where is milk kept cold?", "oven", "fridge", "drawer"),
    create_question("True or false: bees make honey.", "True", "False"),
    create_question("What does the shed hold?", "a spade", "a rake", "milk", "All of the above"),
    create_question("What does the fridge weigh?", *(f"{weight} kg" for weight in range(64))),
    create_question("Quel été à 北京?", "œuf", "😀"),
    create_question("Who sang?", "Ann", "Bob", context="Ann sang. Bob slept."),
]


def load_model(directory, documents=DOCUMENTS, **flags):
    for name, text in documents.items():
        (directory / name).write_text(text)
    return Headhunter.load(CHECKPOINTS / "t5", corpus=directory, precision="float32", **flags)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load_model(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="module")
def answers(model):
    return list(model.predict(QUESTIONS))


def test_answer_is_invariant_to_option_order(model, answers):
    reversed_questions = [dataclasses.replace(each, options=each.options[::-1]) for each in QUESTIONS]
    for actual, expected in zip(model.predict(reversed_questions), answers, strict=True):
        assert (actual.text, actual.evidence) == (expected.text, expected.evidence)
        assert actual.probabilities[::-1] == pytest.approx(expected.probabilities, abs=1e-5)


def test_answer_is_invariant_to_batch(model, answers):
    for question, expected in zip(QUESTIONS, answers, strict=True):
        assert next(model.predict([question])).probabilities == pytest.approx(expected.probabilities, abs=1e-4)
        assert sum(expected.probabilities) == pytest.approx(1)


def test_answer_is_invariant_to_file_order(tmp_path, answers):
    renamed = load_model(tmp_path, {"a.md": DOCUMENTS["kitchen.md"], "b.md": DOCUMENTS["garden.md"]})
    assert next(renamed.predict(QUESTIONS[:1])).probabilities == pytest.approx(answers[0].probabilities, abs=1e-4)


def test_evidence_is_a_sentence_of_a_passage_with_headings(answers):
    evidence = answers[3].evidence
    assert evidence.text == "Kitchen > Fridge\nIt keeps milk cold.\nIt weighs 23 kg."
    assert (evidence.sentence, evidence.source) == ("It weighs 23 kg.", "kitchen.md:5")


@pytest.mark.parametrize("require_support", [False, True])
def test_question_without_passages_is_unsupported(require_support):
    answer = Headhunter.load(CHECKPOINTS / "t5", require_support=require_support).ask("Who sang?", ["Ann", "Bob"])
    assert (answer.supported, answer.evidence) == (False, None)
    assert (answer.prediction is None) == require_support


def test_long_context_is_searched_instead_of_truncated(model):
    paragraphs = [f"Crate {number} holds nothing of interest. " * 10 for number in range(60)]
    paragraphs[41] += "The zorbix sample is in the drawer."
    answer = model.ask("Where is the zorbix sample?", ["drawer", "shelf"], context="\n\n".join(paragraphs))
    assert answer.evidence.sentence == "The zorbix sample is in the drawer."
    assert not answer.truncated


def test_truncation_is_reported(model, answers, caplog):
    with caplog.at_level(logging.WARNING, "absl"):
        assert model.ask("Milk is white. " * 200 + "Where is it?", ["oven", "fridge"]).truncated
    assert "truncated" in caplog.text
    assert not any(answer.truncated for answer in answers)


def test_facts_of_options_replace_retrieval(model):
    answer = next(model.predict([MILK]))
    given = {fact.text for option in MILK.options for fact in option.facts}
    assert {fact.text for option in answer.question.options for fact in option.facts} == given


def test_flag_of_trained_runs_is_rejected():
    with pytest.raises(HeadhunterError, match="--leave_one_out needs a trained run"):
        Headhunter.load(CHECKPOINTS / "t5", leave_one_out=True)


@pytest.mark.slow
def test_export_gives_same_answers_through_server(model, answers, tmp_path_factory):
    export_directory = tmp_path_factory.mktemp("serving")
    model.export(export_directory, precision="float32")
    with FakeServer(str(export_directory)) as server:
        for address in (server.grpc_address, server.rest_address):
            remote_model = Headhunter.load(CHECKPOINTS / "t5", corpus=answers[0].provenance.corpus, server=address)
            for actual, expected in zip(remote_model.predict(QUESTIONS), answers, strict=True):
                assert (actual.evidence, actual.supported) == (expected.evidence, expected.supported)
                assert actual.probabilities == pytest.approx(expected.probabilities, abs=1e-4)
