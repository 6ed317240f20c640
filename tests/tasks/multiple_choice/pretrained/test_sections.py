import pytest

from headhunter_tf import Fact, Option, Question
from headhunter_tf.retrieval.retriever import Hit
from headhunter_tf.tasks.multiple_choice.pretrained.sections import select_sections

TEXTS = ["Manual > Duo\nIt weighs 23 kg.", "Manual > Mini\nIt weighs 9 kg.", "Minutes\nThe stand shows the Mini."]


@pytest.mark.parametrize(
    ("question", "options", "expected_ids"),
    [
        ("What does the Duo weigh?", ["9 kg", "23 kg"], [0, 2]),
        ("What does the product on the stand weigh?", ["9 kg", "23 kg"], [1, 2]),
        ("Is anything heavier than the Mini?", ["yes", "no"], [0, 1, 2]),
        ("Which product weighs 23 kg?", ["Duo", "Mini"], [0, 1, 2]),
    ],
)
def test_siblings_of_named_section_are_dropped(question, options, expected_ids):
    hits = [Hit(index, 1 - index / 10, Fact(text)) for index, text in enumerate(TEXTS)]
    assert [hit.id for hit in select_sections(Question(question, tuple(map(Option, options))), hits)] == expected_ids
