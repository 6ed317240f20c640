import pytest

from headhunter_tf import Fact, Option, Question
from headhunter_tf.tasks.multiple_choice.pretrained.table_rows import select_table_rows

ROWS = {
    "Basic": "Plan: Basic; Price: 5; Support: email",
    "Team": "Plan: Team; Price: 20; Support: chat",
    "Gold": "Plan: Gold; Price: 90; Support: phone",
}


@pytest.mark.parametrize(
    ("question", "options", "expected"),
    [
        ("What does Team cost?", ["5", "20"], ["Team"]),
        ("Which plan has phone support?", ["Basic", "Team", "Gold"], ["Gold"]),
        ("Which plan does not have phone support?", ["Basic", "Gold"], ["Basic", "Gold"]),
        ("How many plans cost more than Basic?", ["1", "2"], ["Basic", "Team", "Gold"]),
        ("Is Gold dearer than Basic?", ["yes", "no"], ["Basic", "Gold"]),
        ("What does Ann pay?", ["5", "20"], ["Team"]),
    ],
)
def test_relevant_rows_are_kept(question, options, expected):
    passages = [Fact("\n".join(["Plans", "Prices are in euros.", *ROWS.values()])), Fact("Customers\nAnn is on Team.")]
    table, prose = select_table_rows(Question(question, tuple(map(Option, options))), passages)
    assert table.text.split("\n") == ["Plans", "Prices are in euros.", *(ROWS[name] for name in expected)]
    assert prose == passages[1]
