import datetime
import gzip
import io
import json
import subprocess
import sys

import fsspec
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from headhunter_tf.data import json_records, text
from headhunter_tf.data.question import Fact, Option, Question
from headhunter_tf.data.readers import read_questions
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.tasks.multiple_choice.answer import Answer

BASE_CSV = "question,A,B,C,answer\nWho spies?,None,007,N/A,B\nWhat price?,1.50,café,,A\n"
EXPECTED = [
    Question("Who spies?", (Option("None"), Option("007"), Option("N/A")), id="row-1", answer=1),
    Question("What price?", (Option("1.50"), Option("café")), id="row-2", answer=0),
]
LIST_RECORDS = [
    {"question": "Who spies?", "choices": ["None", "007", "N/A"], "answer": 1},
    {"question": "What price?", "choices": ["1.50", "café"], "answer": 0},
]
HUGGING_FACE_RECORDS = [
    {
        "question_stem": row["question"],
        "choices": {"label": list("ABC")[: len(row["choices"])], "text": row["choices"]},
        "answerKey": "AB"[row["answer"]],
    }
    for row in LIST_RECORDS
]


def to_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def create_nested_jsonl(labels):
    return to_jsonl(
        {
            "question": {
                "stem": row["question"],
                "choices": [{"label": labels[i], "text": text} for i, text in enumerate(row["choices"])],
            },
            "answerKey": labels[row["answer"]],
        }
        for row in LIST_RECORDS
    )


def create_parquet(records):
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), stream)
    return stream.getvalue()


def create_workbook(*sheets, formats=None):
    workbook = openpyxl.Workbook()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell, number_format in (formats or {}).items():
            sheet[cell].number_format = number_format
    stream = io.BytesIO()
    workbook.save(stream)
    return stream.getvalue()


EQUIVALENT_FILES = {
    "clean.csv": BASE_CSV,
    "excel.CSV": "\ufeffsep=;\r\n" + BASE_CSV.replace(",", ";").replace("\n", "\r\n"),
    "tabs.tsv": BASE_CSV.replace(",", "\t"),
    "tabs.txt": BASE_CSV.replace(",", "\t"),
    "zipped.csv.gz": gzip.compress(BASE_CSV.encode()),
    "title.csv": 'Quiz; week 3, "part\n\n' + BASE_CSV,
    "padded.csv": BASE_CSV.replace("\n", ",,\n,,,,,,\n\n"),
    "spaces.csv": BASE_CSV.replace("question,A", "QUESTION,a").replace("A,B\n", "A,b\n").replace(",", " , "),
    "repeated_header.csv": BASE_CSV.replace("\nWhat", "\nquestion,A,B,C,answer\nWhat").replace(",", ", "),
    "numbered.csv": BASE_CSV.replace("A,B,C", "Option 1,option_2,OPTION3"),
    "choices.csv": BASE_CSV.replace("A,B,C,answer", "choice_a,choice_b,choice_c,Correct answer"),
    "texts.csv": BASE_CSV.replace(",B\n", ",007\n").replace(",A\n", ",1.50\n"),
    "marked.csv": BASE_CSV.replace(",B\n", ",(b)\n").replace(",A\n", ",Option A\n"),
    "named.csv": BASE_CSV.replace("A,B,C", "option_1,option_2,option_3").replace(",B\n", ",option_2\n"),
    "reordered.csv": ",x,answer,C,B,A,question\n0,?,B,N/A,007,None,Who spies?\n1,?,A,,café,1.50,What price?",
    "letters.jsonl": create_nested_jsonl("ABC"),
    "digits.jsonl": create_nested_jsonl("123"),
    "no_extension": create_nested_jsonl("ABC"),
    "listed.jsonl": to_jsonl(LIST_RECORDS).replace('"1.50"', "1.50"),
    "array.json": json.dumps(LIST_RECORDS, indent=2),
    "one_line.json": json.dumps(HUGGING_FACE_RECORDS),
    "hub.jsonl": to_jsonl(HUGGING_FACE_RECORDS),
    "hub.parquet": create_parquet(HUGGING_FACE_RECORDS),
    "listed.parquet": create_parquet(LIST_RECORDS),
    "book.xlsx": create_workbook(
        [
            ["Quiz"],
            ["question", "A", "B", "C", "answer", "written"],
            ["Who spies?", "None", 7, "N/A", "B", datetime.date(2024, 1, 2)],
            [],
            ["What price?", 1.5, "café", None, "a"],
        ],
        formats={"C3": "000", "B5": "0.00"},
    ),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_all_formats_yield_same_questions(parse_file, name):
    assert parse_file(name, EQUIVALENT_FILES[name]) == EXPECTED


def test_json_is_parsed_across_block_boundaries(parse_file, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARS", 1)
    assert parse_file("a.json", EQUIVALENT_FILES["array.json"]) == EXPECTED


def test_remote_file_is_read():
    fsspec.filesystem("memory").pipe("/questions.csv", BASE_CSV.encode())
    assert list(read_questions("memory://questions.csv")) == EXPECTED


def test_optional_fields_are_kept_and_empty_answer_is_none(parse_file):
    (question,) = parse_file("a.csv", 'id,context,concept,question,A,B,answer\n007,"One,\ntwo.",milk,Q?,x,y,\n')
    assert question == Question("Q?", (Option("x"), Option("y")), "007", None, "One,\ntwo.", "milk")


def test_swag_uses_sent1_as_context_and_zero_based_labels(parse_file):
    (question,) = parse_file("a.csv", ",startphrase,sent1,sent2,ending0,ending1,ending2,label\n0,-,Rain.,He,x,y,z,1")
    assert (question.context, question.text, question.answer) == ("Rain.", "He", 1)


def test_answer_of_minus_one_is_unlabelled(parse_file):
    assert parse_file("a.jsonl", to_jsonl([LIST_RECORDS[0] | {"answer": -1}]))[0].answer is None


def test_retrieve_and_predict_output_is_valid_input(parse_file):
    options = (Option("1", (Fact("One.", "f.txt:3"),)), Option("0", ()))
    question = Question("Q?", options, id="a", answer=1, context="C.", concept="c")
    assert parse_file("a.jsonl", to_jsonl([question.to_json()])) == [question]
    assert parse_file("a.jsonl", to_jsonl([Answer(question, 0, (0.6, 0.4), ((1.0,), ())).to_json()])) == [question]
    unretrieved = Question("Which barks?", (Option("dog"), Option("cat", ())), "q")
    assert parse_file("a.jsonl", to_jsonl([unretrieved.to_json()])) == [unretrieved]


@pytest.mark.parametrize(
    ("table", "answers"),
    [
        ("question,A,B,C,D,answer\nQ,w,,y,z,C", ["y"]),
        ("question,A,C,D,answer\nQ,w,y,z,C", ["y"]),
        ("question,A,B,answer\nQ,x,y,1\nR,x,y,2", ["x", "y"]),
        ("question,A,B,answer\nQ,x,y,1\nR,x,y,0", ["y", "x"]),
        ("question,A,B,answer_index\nQ,x,y,1", ["y"]),
        ("question,A,B,answer_number\nQ,x,y,1", ["x"]),
        ("question,A,B,answer\nQ,2,1,1\nR,10,20,10", ["1", "10"]),
        ("question,A,B,answer\nQ,2,1,1\nR,x,yes,yes", ["1", "yes"]),
        ("question,A,B,answer\nQ,1,2,2", ["2"]),
        ("question,A,B,C,answer\nQ,2,1,5,1\nR,x,y,z,3", ["2", "z"]),
        ("question,choice0,choice1,choice2,answer\nQ,x,y,z,0\nR,2,9,3,2", ["x", "3"]),
        ("question,choice0,choice1,choice2,answer\nQ,x,y,z,1", ["y"]),
        ("question,A,B,answer\nQ,x,y,B) y\nR,x,y,(a) X\nS,x,y,2. y\nT,x,y,A - x", ["y", "x", "y", "x"]),
        ("question,A,B,Solution\nQ,x,y,B", ["y"]),
        ("question,A,B,answer,solution\nQ,x,y,A,B", ["x"]),
        ("question,A,B,answer\nQ,(A) B,(B) A,A", ["B"]),
        ("question,A,B,answer\nQ,A. x,B. y,B. y", ["y"]),
        ("question,A,B,answer\nQ,Red  fox,y,red fox", ["Red  fox"]),
        ("question,A,B,answer\nQ,A,B,B", ["B"]),
        ("question,A,B,answer_letter\nQ,B,A,A", ["B"]),
        ("question,A,B,answer_text\nQ,B,A,A", ["A"]),
        ("question,answer,A,B,C\nQ,B,x,y", ["y"]),
    ],
)
def test_answer_resolves_to_expected_option(parse_file, table, answers):
    assert [question.options[question.answer].text for question in parse_file("a.csv", table)] == answers


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (0.25, "0%", "25%"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (0.1 + 0.2, "General", "0.3"),
        (-2.5, "0", "-3"),
        (23, '0 "kg"', "23 kg"),
        (5, '0"%"', "5%"),
        (1200, r"#,##0.00\ [$€-407]", "1,200.00 €"),
        (True, "General", "TRUE"),
    ],
)
def test_workbook_cells_use_excel_number_format(parse_file, value, number_format, expected):
    workbook = create_workbook([["question", "A", "B"], ["Q", value, "y"]], formats={"B2": number_format})
    assert parse_file("a.xlsx", workbook)[0].options[0].text == expected


HEADER = "question,A,B,C,answer\n"
SHEET = [["question", "A", "B"], ["Q", "x", "y"]]
ERROR_CASES = [
    ("a.csv", "", None, "contains no questions"),
    ("a.csv", HEADER, None, "contains no questions"),
    ("a.json", "[]", None, "contains no questions"),
    ("a.csv", "\nQ,x,y,z,A", 2, "no header"),
    ("a.csv", "question,A,B,B\nQ,x,y,z", 1, "duplicate name 'B'"),
    ("a.csv", "question,A,B,anwser\nQ,x,y,A", 1, "Did you mean answer"),
    ("a.csv", "question,A,B,option_1,option_2\nQ,w,x,y,z", 1, "two naming schemes"),
    ("a.csv", "question,choices\nQ,x|y", 2, "give each option a column"),
    ("a.csv", HEADER + '"Q\nQ",x,y,z,A\nQ,x,,,A', 4, "at least 2 options"),
    ("a.csv", HEADER + "Q,x,y,z,E", 2, "'E' is none of the 3 options"),
    ("a.csv", HEADER + "Q,x,,z,B", 2, "'B' is none of the 2 options"),
    ("a.csv", HEADER + "Q,x,y,z,1\nR,x,y,z,2", 2, "could be 0-based or 1-based"),
    ("a.csv", HEADER + "Q,x,y,z,0\nR,x,y,z,3", 3, "numeric answers are read as 0-based"),
    ("a.csv", HEADER + "Q,10,20,30,20\nR,5,6,7,3", 3, "numeric answers are read as an option's text"),
    ("a.csv", HEADER + "Q,2,3,1,3", 2, "could be 1-based or an option's text"),
    ("a.jsonl", '{"question": "Q", "options": ["x", "y", "z"], "answer": 1}', 1, "answer_index.*answer_number"),
    ("a.jsonl", '{"question": "Q", "choices": [1, 2, 4], "answer": 2}', 1, "could be 0-based or an option's text"),
    ("a.csv", HEADER + "Q,x,y,z,B) z", 2, "none of the 3 options"),
    *(("a.csv", f"{HEADER}Q,x,y,z,{key}", 2, "several") for key in ('"A,C"', "AC", "a and b", "1;3", "x|y")),
    ("a.csv", "Frage,Eins,Zwei\nQ,x,y", 1, "found no question among the names 'Frage', 'Eins', 'Zwei'"),
    ("a.csv", HEADER + "Q,O,A,B,A", 2, "both the letter of one option and the text of another"),
    ("a.csv", HEADER + "Q, really,x,y,z,A", 2, "more cells than the header's 5 columns"),
    ("a.csv", HEADER + "Q,x,y,B", 2, "appears to be in column 'C'"),
    ("a.csv", HEADER + '"Q,x,y,z,A\nR,x,y,z,A', 2, "quotation mark"),
    ("a.csv", "question,A,B,C,D\nQ,x,,z,A and C", 2, "letters have gaps"),
    ("a.csv", "id,question,A,B\n1,Q,x,y\n1,R,x,y", 3, "already used on line 2"),
    ("a.csv", BASE_CSV.encode("cp1252"), 3, "not UTF-8"),
    ("a.jsonl", to_jsonl(LIST_RECORDS) + '{"question": \n' + to_jsonl(LIST_RECORDS), 3, "not valid JSON"),
    ("a.json", json.dumps(LIST_RECORDS)[:-1], 1, "expected , or ]"),
    ("a.jsonl", '\n{"a":' * 2 + "[" * 100_000, 2, "nested too deeply"),
    ("a.jsonl", '{"answer": 0, "answer": 1}', 1, "duplicate key"),
    ("a.jsonl", '"a fact"', 1, "expected a JSON object"),
    ("a.jsonl", '{"question": "Q"}', 1, "found no options"),
    ("a.jsonl", to_jsonl([LIST_RECORDS[0] | {"answer": 4}]), 1, "counting from 0"),
    ("a.jsonl", to_jsonl([LIST_RECORDS[0] | {"answer": [0, 1]}]), 1, "marks several options"),
    ("a.jsonl", to_jsonl([LIST_RECORDS[0] | {"question": "\ud83d"}]), 1, "lone surrogate"),
    ("a.xlsx", create_workbook([SHEET[0], ["Q", datetime.date(2024, 1, 2), "y"]]), 2, "'A' is a date"),
    ("a.xlsx", create_workbook([SHEET[0], ["Q", "=1+1", "y"]]), 2, "unevaluated formula"),
    ("a.xlsx", create_workbook(SHEET, SHEET), None, "several sheets"),
    ("a.xlsx", BASE_CSV, None, "cannot be read as an .xlsx"),
    ("a.parquet", BASE_CSV, None, "cannot be read as a Parquet"),
    ("a.xls", "", None, "Save it as .xlsx"),
]


@pytest.mark.parametrize(("name", "content", "line", "cause"), ERROR_CASES, ids=[case[3] for case in ERROR_CASES])
def test_invalid_file_reports_cause_and_location(parse_file, name, content, line, cause):
    with pytest.raises(HeadhunterError, match=cause) as exc_info:
        parse_file(name, content)
    assert exc_info.value.file.endswith(name)
    assert exc_info.value.line == line


def test_overlong_json_value_is_rejected(parse_file, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARS", 10)
    monkeypatch.setattr(json_records, "MAX_LINE_CHARS", 100)
    with pytest.raises(HeadhunterError, match="longer than 100"):
        parse_file("a.jsonl", '{"question": "' + "x" * 1000)


def test_questions_are_read_lazily(write_file, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARS", 100)
    path = write_file("a.json", json.dumps(LIST_RECORDS * 100).encode() + b"\xff")
    assert next(read_questions(path)) == EXPECTED[0]


def test_importing_readers_loads_no_heavy_library():
    code = "import sys, headhunter_tf.data.readers, headhunter_tf.data.downloads; print(*sys.modules)"
    loaded_modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"tensorflow", "openpyxl", "pyarrow", "requests"} & set(loaded_modules.split())


def test_squad_file_error_suggests_squad_task(tmp_path):
    (tmp_path / "squad.json").write_text('{"version": "v2.0", "data": []}')
    with pytest.raises(HeadhunterError, match="--task_name=squad"):
        list(read_questions(str(tmp_path / "squad.json")))
