import pytest

from headhunter_tf import HeadhunterError, PassageQuestion
from headhunter_tf.cli.main import main
from headhunter_tf.data.passages import write_squad
from tests.support import read_training_inputs
from tests.tasks.extractive_qa.tiny_reader import QUESTIONS, create_reader_flags, write_passage_dataset


@pytest.fixture
def bidaf_flags(tmp_path):
    return create_reader_flags(write_passage_dataset(tmp_path), tmp_path, reader="bidaf")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rnn=gru", "--rnn needs --reader=bidaf"),
        ("--corpus=facts.txt", "--corpus is for multiple choice"),
        ("--reader=bidaf --join=mlp", "needs both"),
    ],
)
def test_inapplicable_flag_is_rejected(capsys, flags, message):
    assert main(["train", "--task_name=squad", *flags.split()]) == 1
    assert message in capsys.readouterr().err


def test_dev_split_shares_no_passage_with_train(bidaf_flags):
    inputs = read_training_inputs(bidaf_flags | {"dev_file": None})
    train, dev = inputs.train_questions, inputs.dev_questions
    assert dev
    assert len(train) + len(dev) == len(QUESTIONS)
    assert not {question.passage for question in train} & {question.passage for question in dev}


def test_oversized_window_overlap_is_rejected(bidaf_flags):
    with pytest.raises(HeadhunterError, match="an overlap of 40 fill a window of 48"):
        read_training_inputs(bidaf_flags | {"window_overlap": 40})


def test_unlabelled_train_questions_are_rejected(bidaf_flags):
    write_squad([QUESTIONS[0], PassageQuestion("Who?", "Me.")], bidaf_flags["train_file"])
    with pytest.raises(HeadhunterError, match="1 of 2 questions have no answer"):
        read_training_inputs(bidaf_flags)
