from importlib import resources

from headhunter_tf.data.readers import read_questions

SAMPLE = resources.files("headhunter_tf.data") / "sample"
TRAIN, DEV = (list(read_questions(str(SAMPLE / name))) for name in ("train.csv", "dev.csv"))
FACTS = (SAMPLE / "facts.txt").read_text(encoding="utf-8").lower()


def test_every_option_has_a_fact():
    assert not [
        option.text for question in TRAIN + DEV for option in question.options if option.text.lower() not in FACTS
    ]


def test_dev_answers_are_not_training_options():
    train_options = {option.text for question in TRAIN for option in question.options}
    assert not train_options & {question.options[question.answer].text for question in DEV}


def test_quickstart_question_has_a_fact_and_is_held_out():
    assert "milk is kept cold in the fridge" in FACTS
    assert not [question for question in TRAIN + DEV if "milk" in question.text.lower()]
