import io
import json

import pytest

from headhunter_tf.reports.tables import save_answers, write_answers
from headhunter_tf.tasks.multiple_choice.formatting import MultipleChoiceFormatter
from tests.reports.examples import (
    MILK_ANSWER,
    create_answer_with_text,
    format_answers,
    format_csv_rows,
)

FORMATTER = MultipleChoiceFormatter()


def test_jsonl_has_one_line_per_answer():
    answers = [MILK_ANSWER, create_answer_with_text("=two\nlines\u2028é")]
    lines = format_answers(FORMATTER, answers, "jsonl").splitlines()
    assert [json.loads(line) for line in lines] == [answer.to_json() for answer in answers]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1+1"])
def test_csv_escapes_formulas(text):
    (row,) = format_csv_rows(FORMATTER, [create_answer_with_text(text)])
    columns = ("id", "question", "prediction_text", "top_fact", "top_fact_source")
    assert {row[column] for column in columns} == {f"'{text}"}


def test_csv_quotes_line_breaks():
    (row,) = format_csv_rows(FORMATTER, [create_answer_with_text('a, "b"\r=1+1')])
    assert row["question"] == 'a, "b"\n=1+1'


@pytest.mark.parametrize("output_format", ["jsonl", "csv", "submission"])
def test_answers_are_streamed(output_format):
    stream = io.StringIO()

    def generate_answers():
        yield MILK_ANSWER
        assert "milk" in stream.getvalue()

    write_answers(generate_answers(), FORMATTER, stream, output_format)


@pytest.mark.parametrize(
    ("output_format", "encoding"), [("csv", "utf-8-sig"), ("jsonl", "utf-8"), ("submission", "utf-8")]
)
def test_only_saved_csv_has_a_byte_order_mark(output_format, encoding, tmp_path):
    answers, path = [create_answer_with_text("café")], tmp_path / "answers"
    save_answers(answers, FORMATTER, str(path), output_format)
    assert path.read_bytes() == format_answers(FORMATTER, answers, output_format).encode(encoding)
