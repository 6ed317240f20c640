import collections

import pytest

from headhunter_tf import limits
from headhunter_tf.augmentation.blanks import BLANK_MARKER, extract_content_stems
from headhunter_tf.augmentation.cloze import ClozeGenerator
from headhunter_tf.data.checks import validate_question
from headhunter_tf.retrieval.corpus.corpus import Corpus
from headhunter_tf.retrieval.corpus_retriever import open_retriever
from headhunter_tf.retrieval.queries import MODES
from tests.support import ROOT

SAMPLE_CORPUS = ROOT / "headhunter_tf/data/sample/facts.txt"
HABITAT_FACTS = [
    "brown bears sleep in caves",
    "bees work in hives",
    "trout swim in rivers",
    "camels walk in deserts",
    "moles dig in gardens",
]
BEAR_QUESTION = "brown bears sleep in"


@pytest.fixture
def generate_questions(tmp_path):
    def generate_from_lines(lines=None, seed=0, withheld_share=0.5, option_count=4, fact_count=3):
        path = SAMPLE_CORPUS
        if lines:
            path = tmp_path / "facts.txt"
            path.write_text("\n".join(lines))
        retriever = open_retriever([str(path)], cache_dir=str(tmp_path / "cache"))
        generator = ClozeGenerator(list(Corpus([str(path)]).facts()), retriever, option_count=option_count, seed=seed)
        return list(generator.generate_questions(fact_count=fact_count, mode=MODES[0], withheld_share=withheld_share))

    return generate_from_lines


def get_source(question):
    return question.id.partition("#")[0]


def has_source_fact(question):
    return get_source(question) in {fact.source for option in question.options for fact in option.facts}


def test_answer_restores_fact_and_no_stem_repeats(generate_questions):
    lines, questions = SAMPLE_CORPUS.read_text().splitlines(), generate_questions()
    assert len({question.id for question in questions}) == len(questions) > len(lines)
    for question in map(validate_question, questions):
        text = question.text if BLANK_MARKER in question.text else f"{question.text} {BLANK_MARKER}"
        fact = lines[int(get_source(question).partition(":")[2]) - 1]
        options = [option.text for option in question.options]
        assert text.replace(BLANK_MARKER, options[question.answer]).rstrip(".") == fact.rstrip(".")
        stems = [stem for string in (text, *options) for stem in extract_content_stems(string)]
        assert len(stems) == len(set(stems))


def test_answer_is_independent_of_option_index_and_length(generate_questions):
    questions = generate_questions()
    index_counts = collections.Counter(question.answer for question in questions)
    longest_count = sum(
        max(question.options, key=lambda option: len(option.text)) is question.options[question.answer]
        for question in questions
    )
    for count in [*index_counts.values(), longest_count]:
        assert count / len(questions) == pytest.approx(0.25, abs=0.05)


def test_questions_are_determined_by_seed(generate_questions):
    first, repeated, other = (generate_questions(HABITAT_FACTS, seed) for seed in (0, 0, 1))
    assert first == repeated != other


def test_maximum_fact_count_is_accepted(generate_questions):
    questions = generate_questions(HABITAT_FACTS, fact_count=limits.MAX_FACTS)
    assert BEAR_QUESTION in {question.text for question in questions}


def test_distractors_on_question_topic_are_preferred(generate_questions):
    extra_facts = ["brown moths hide in wardrobes", "ants dig in soil", "crabs walk in sand", "pigs roll in mud"]
    lines = HABITAT_FACTS + extra_facts
    questions = [question for seed in range(4) for question in generate_questions(lines, seed, option_count=2)]
    options = {option.text for question in questions if question.text == BEAR_QUESTION for option in question.options}
    assert options == {"caves", "wardrobes"}


@pytest.mark.parametrize("supporting_fact", ["near rivers, bears often sleep", "rivers are wet caves"])
def test_distractor_supported_by_corpus_is_excluded(generate_questions, supporting_fact):
    def collect_distractors(lines):
        return {
            option.text
            for seed in range(12)
            for question in generate_questions(lines, seed, option_count=3)
            if question.text == BEAR_QUESTION and get_source(question) == "facts.txt:1"
            for option in question.options
        } - {"caves"}

    assert "rivers" in collect_distractors(HABITAT_FACTS)
    assert collect_distractors([*HABITAT_FACTS, supporting_fact]) == {"hives", "deserts", "gardens"}


def test_withholding_removes_source_facts_and_paraphrases(generate_questions):
    lines = [*HABITAT_FACTS, "caves: where brown bears sleep", "caves are dark"]

    def get_option_facts(withheld_share):
        questions = generate_questions(lines, withheld_share=withheld_share)
        question = next(question for question in questions if question.text == BEAR_QUESTION)
        return [[fact.text for fact in option.facts] for option in question.options]

    assert all(get_option_facts(0))
    assert any(lines[0] in facts for facts in get_option_facts(0))
    assert sorted(get_option_facts(1)) == [[], [], [], ["caves are dark"]]


def test_withheld_share_is_respected(generate_questions):
    questions = generate_questions(withheld_share=0.3)
    assert sum(map(has_source_fact, questions)) / len(questions) == pytest.approx(0.7, abs=0.05)
