import dataclasses
from concurrent.futures import ThreadPoolExecutor

import pytest

from headhunter_tf import Headhunter, HeadhunterError, Option, read_questions
from headhunter_tf.tasks.multiple_choice.config import FactSelectionConfig, SimilarityConfig
from tests.support import BEES, MILK, ROOT, create_question, replace_options
from tests.tiny import TinyModel


@pytest.fixture(scope="module")
def untrained_run(tmp_path_factory):
    return TinyModel().save_run(tmp_path_factory.mktemp("run")).path


@pytest.fixture(scope="module")
def model(untrained_run):
    return Headhunter.load(untrained_run, precision="float32")


def test_moved_run_answers_from_its_own_index_with_sources(trained_run_copy, dataset_directory, tmp_path):
    question = next(read_questions(str(dataset_directory / "dev.csv")))
    model = Headhunter.load(trained_run_copy, cache_dir=tmp_path / "empty")
    answer = model.ask(question.text, [option.text for option in question.options])
    assert answer.prediction == question.answer
    lines = (dataset_directory / "facts.txt").read_text().splitlines()
    for fact in answer.question.options[question.answer].facts:
        assert lines[int(fact.source.removeprefix("facts.txt:")) - 1] == fact.text


@pytest.mark.parametrize(("red_entity", "blue_entity"), [("bakit", "dogup"), ("dogup", "bakit")])
def test_new_corpus_changes_answer_without_retraining(trained_run, tmp_path, red_entity, blue_entity):
    (tmp_path / "new.txt").write_text(f"{red_entity} is red\n{blue_entity} is blue\n")
    model = Headhunter.load(trained_run, corpus=tmp_path / "new.txt")
    assert model.ask("Which one is red?", ["bakit", "dogup"]).text == red_entity


@pytest.mark.parametrize(
    "constants",
    [
        {"exact_match_scale": 50.0},
        {"similarity": SimilarityConfig(fact_scale=3.0)},
        {"fact_selection": FactSelectionConfig(option_only_gain=-1000)},
    ],
    ids=lambda constants: next(iter(constants)),
)
def test_inference_uses_stored_constants_instead_of_current_ones(tmp_path, constants):
    stored = TinyModel(layout="both", config_fields=constants)
    answer = next(Headhunter.load(stored.save_run(tmp_path).path, precision="float32").predict([MILK]))
    assert answer.probabilities == pytest.approx(stored.compute_probabilities(MILK)[0], abs=1e-5)
    assert answer.probabilities != pytest.approx(TinyModel(layout="both").compute_probabilities(MILK)[0], abs=1e-3)


@pytest.mark.slow
def test_concurrent_calls_match_sequential_calls(untrained_run, model):
    shared_model = Headhunter.load(untrained_run, precision="float32")
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda question: next(shared_model.predict([question])), [MILK, BEES] * 8))
    for answer, expected in zip(answers, list(model.predict([MILK, BEES])) * 8, strict=True):
        assert answer.probabilities == pytest.approx(expected.probabilities, abs=1e-5)


def test_model_abstains_below_min_confidence(untrained_run, model):
    confidence = next(model.predict([MILK])).confidence
    for margin, should_abstain in [(0.01, True), (-0.01, False)]:
        thresholded = Headhunter.load(untrained_run, min_confidence=confidence + margin, precision="float32")
        assert (next(thresholded.predict([MILK])).prediction is None) == should_abstain


def test_effect_equals_probability_drop_when_fact_is_removed(untrained_run, model):
    answer = next(Headhunter.load(untrained_run, leave_one_out=True, precision="float32").predict([MILK]))
    assert [len(effects) for effects in answer.effects] == [2, 5, 0]
    for option_index, fact_index in [(0, 1), (1, 0), (1, 4)]:
        options = list(MILK.options)
        text, facts = options[option_index].text, options[option_index].facts
        options[option_index] = Option(text, facts[:fact_index] + facts[fact_index + 1 :])
        ablated = next(model.predict([replace_options(MILK, options)]))
        expected = answer.probabilities[option_index] - ablated.probabilities[option_index]
        assert answer.effects[option_index][fact_index] == pytest.approx(expected, abs=1e-5)


def test_unlabelled_questions_have_no_accuracy(model):
    assert model.evaluate([MILK, BEES])["accuracy"] is None


def test_option_reference_is_expanded_for_model_and_preserved_in_answer(model):
    original = create_question("Which is cold?", ice=[], snow=[], **{"both A and B": []})
    expanded = create_question("Which is cold?", ice=[], snow=[], **{"ice and snow": []})
    answer, expected = model.predict([original, expanded])
    assert answer.probabilities == pytest.approx(expected.probabilities)
    assert answer.question == original


def test_tabs_and_newlines_do_not_split_options_or_facts(model):
    with_separators = create_question("Which?", **{"ice\ncream": ["is\tcold\nand sweet"], "tea": ["is hot"]})
    with_spaces = create_question("Which?", **{"ice cream": ["is cold and sweet"], "tea": ["is hot"]})
    answer, expected = model.predict([with_separators, with_spaces])
    assert answer.probabilities == pytest.approx(expected.probabilities)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.ask("Which?", ["only"]), "option"),
        (lambda model: model.ask("Which?", "ab"), "list of strings"),
        (lambda model: list(model.predict([dataclasses.replace(MILK, answer=3)])), "answer"),
        (lambda model: model.ask("Which?", ["a", "b"]), "Pass --corpus"),
        (lambda _: Headhunter.load(ROOT / "docs"), "not a run directory"),
    ],
)
def test_invalid_input_raises_headhunter_error(model, call, message):
    with pytest.raises(HeadhunterError, match=message):
        call(model)
