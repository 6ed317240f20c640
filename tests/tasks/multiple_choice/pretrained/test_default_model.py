"""The default model's answers on the bundled sample. It downloads FLAN-T5-base."""

import pytest

from headhunter_tf import Headhunter, HeadhunterError
from headhunter_tf.config.answering import DEFAULT_MODEL
from headhunter_tf.modeling.backbones.t5 import T5Config
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint
from tests.support import ROOT

pytestmark = pytest.mark.slow

SAMPLE = ROOT / "headhunter_tf/data/sample"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    try:
        load_pretrained_checkpoint(DEFAULT_MODEL, T5Config)
    except HeadhunterError:
        pytest.skip("the hub is unreachable")
    facts = tmp_path_factory.mktemp("corpus") / "facts.txt"
    filler = "The laboratory has many shelves, and each shelf has many boxes, " * 30
    facts.write_text(f"Bread is baked in an oven.\n{filler}and the zorbix sample is kept in the drawer.\n")
    return Headhunter.load(corpus=[SAMPLE / "documents", facts], retrieval="bm25")


@pytest.mark.parametrize(
    ("question", "options", "expected", "evidence"),
    [
        ("Where is bread not baked?", ["oven", "drawer"], "drawer", "Bread is baked"),
        ("Which expense is NOT reimbursed?", ["hotels", "traffic fines", "trains"], "traffic fines", "traffic fines"),
        ("Laptops are replaced every three years.", ["True", "False"], "True", "three years"),
        ("Laptops are replaced every month.", ["True", "False"], "False", "three years"),
        ("How many people does the Willow Room seat?", ["twelve", "four"], "four", "seats four"),
        ("What is the hotel limit in Oslo?", ["130 euros", "65 euros", "190 euros"], "190 euros", "Oslo"),
        ("What does a new employee receive?", ["a laptop", "a headset", "all of the above"], "all of the above", "lap"),
        ("Where is the zorbix sample kept?", ["fridge", "drawer"], "drawer", "zorbix"),
    ],
)
def test_answer_and_evidence_are_correct(model, question, options, expected, evidence):
    answer = model.ask(question, options)
    assert (answer.text, answer.supported, answer.truncated) == (expected, True, False)
    assert evidence in answer.evidence.sentence


def test_unanswerable_question_is_unsupported(model):
    assert not model.ask("In which year was Juniper Kite founded?", ["1998", "2004", "2015"]).supported
