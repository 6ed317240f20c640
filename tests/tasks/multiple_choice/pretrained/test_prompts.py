import pytest
import tensorflow as tf

from headhunter_tf.tasks.multiple_choice.pretrained.inputs import parse_inputs
from headhunter_tf.tasks.multiple_choice.pretrained.prompts import extract_statement, format_lines


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("True or false: -5 is the limit.", "-5 is the limit."),
        ("The limit is 2.5 kg, true or false?", "The limit is 2.5 kg"),
        ("Ann is a nurse. She works nights. Is this true or false?", "Ann is a nurse. She works nights."),
        ('Is the following statement true or false? "Dogs are welcome."', "Dogs are welcome."),
        ("Is it true or false that dogs bark?", "dogs bark?"),
        ("Dogs bark (T/F)", "Dogs bark"),
        ("A flag is true or false, never null.", "A flag is true or false, never null."),
        ("True or false?", "True or false?"),
    ],
)
def test_only_the_instruction_is_removed_from_a_statement(question, expected):
    assert extract_statement(tf.constant(question)).numpy().decode() == expected


def test_lines_become_sentences():
    passage = "\u2028".join(["Fares", "- A cap", "City: Oslo; Adult: 8", "Basic; Seats: 2", "Note: it rains."])
    _, passages = parse_inputs(tf.constant(["a\nb"]), tf.constant([passage + "\n"]))
    expected = [b"Fares:", b"- A cap.", b"For City Oslo, Adult is 8.", b"For Basic, Seats is 2.", b"Note: it rains."]
    assert format_lines(passages).numpy().tolist() == [expected]
