"""Reading and writing SQuAD files."""

import json

import pyarrow
import pyarrow.parquet
import pytest

from headhunter_tf import HeadhunterError, PassageQuestion, limits, read_squad
from headhunter_tf.data.passages import write_squad
from tests.tasks.extractive_qa.tiny_reader import QUESTIONS


def create_squad_json(*entries, context="Bees make honey."):
    return json.dumps({"data": [{"paragraphs": [{"context": context, "qas": list(entries)}]}]})


def create_entry(start=10, **fields):
    return {"question": "What?", "answers": [{"text": "honey", "answer_start": start}], **fields}


@pytest.mark.parametrize("name", ["a.json", "a.json.gz"])
def test_questions_round_trip_through_squad_file(tmp_path, name):
    questions = [*QUESTIONS, PassageQuestion("Unlabelled?", "Yes.", id="new")]
    write_squad(questions, str(tmp_path / name))
    assert read_squad(str(tmp_path / name)) == questions


def test_ids_are_optional_and_is_impossible_implies_no_answers(tmp_path):
    entries = [create_entry(10.0, id=7), {"question": "Who?", "is_impossible": True}, {"question": "Why?"}]
    (tmp_path / "a.json").write_text("\ufeff" + create_squad_json(*entries))
    questions = read_squad(str(tmp_path / "a.json"))
    assert [(question.id, question.answers and len(question.answers)) for question in questions] == [
        ("7", 1),
        ("row-2", ()),
        ("row-3", None),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,A,B\n", "a.json:1: not valid JSON"),
        ("[1]", "row 1 is not a JSON object. SQuAD's JSON is"),
        ('{"data": [{"paragraphs": [{"qas": []}]}]}', r'data\[0\].paragraphs\[0\] has no "context"'),
        (create_squad_json(), "contains no questions"),
        (
            create_squad_json(create_entry("20"), context="Bees make honey, and bears eat the honey."),
            "'row-1': the answer 'honey' is not at offset 20: it first occurs at 10",
        ),
        ('{"context": "a", "question": "Q", "answers": {"text": ["a"], "answer_start": []}}', "1 texts but 0 offsets"),
        (create_squad_json(create_entry(10.5)), '"answer_start" in .* must be an integer'),
        (create_squad_json(create_entry(is_impossible=True)), "has 1 answers, but is_impossible is true"),
        (create_squad_json(create_entry(id="a"), create_entry(id="a")), "duplicate id 'a'"),
        (create_squad_json({"question": " "}), "the question is empty"),
        (create_squad_json({"question": "What?"}, context="\ud83d"), "lone surrogate"),
        (
            create_squad_json({"question": "What?"}, context="a" * (limits.MAX_PASSAGE_CHARS + 1)),
            "the limit is 100,000",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_invalid_file_reports_cause_and_location(tmp_path, content, message):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(HeadhunterError, match=message) as exc_info:
        read_squad(str(tmp_path / "a.json"))
    assert exc_info.value.file.endswith("a.json")


@pytest.mark.parametrize(
    ("context", "start", "expected_start"),
    [("Bees make honey.", 9, 10), ("Bees make honey.", 90, 10), ("Some honey is wild honey.", 20, 19)],
)
def test_shifted_offset_is_corrected(write_file, context, start, expected_start):
    (question,) = read_squad(write_file("a.json", create_squad_json(create_entry(start), context=context)))
    assert question.answers[0].start == expected_start


def test_hugging_face_rows_equal_nested_json(tmp_path, write_file):
    rows = [
        {
            "id": question.id,
            "title": question.title,
            "context": question.passage,
            "question": question.text,
            "answers": {
                "text": [span.text for span in question.answers],
                "answer_start": [span.start for span in question.answers],
            },
        }
        for question in QUESTIONS
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert read_squad(str(tmp_path / "a.parquet")) == list(QUESTIONS)
    json_lines = "\n".join(map(json.dumps, rows))
    for content in (json_lines, json.dumps(rows), json.dumps({"data": rows})):
        assert read_squad(write_file("a.json", content)) == list(QUESTIONS)
    renamed_path = write_file("a.jsonl", json_lines.replace('"context"', '"body"'))
    assert read_squad(renamed_path, columns={"context": "body"}) == list(QUESTIONS)
