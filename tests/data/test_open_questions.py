"""Files of open questions, and files that mix both kinds."""

import json

import openpyxl
import pytest

from headhunter_tf import HeadhunterError, PassageQuestion, Question, Span, read_questions
from headhunter_tf.data.passages import to_squad
from headhunter_tf.data.readers import read_mixed_questions

SQUAD_QUESTION = PassageQuestion("Who barks?", "Dogs bark.", (Span("Dogs", 0),), "a")


def write_file(directory, name, content):
    (directory / name).write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
    return str(directory / name)


def read_labels(path, columns=None):
    """Returns an open question's answer texts, and a multiple-choice question's answer index."""
    return [
        each.answer if isinstance(each, Question) else each.answers and [answer.text for answer in each.answers]
        for each in read_mixed_questions(path, columns)
    ]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "question,answer\nWho?,Ada\nHow many?,1\nWhy?,\nWhen?,May", [["Ada"], ["1"], None, ["May"]]),
        ("a.csv", "ID;Question;Category;Correct answer\n1;Who?;history;Ada", [["Ada"]]),
        ("a.csv", "question,answers\nWho?,\"['Ada', 'Quill']\"\nWhy?,[]", [["Ada", "Quill"], ()]),
        ("a.csv", "question,answer\nIs it?,true\nIs it not?,0", [0, 1]),
        ("a.csv", "question,A,B,answer,team\nWho?,,,Ada,x\nWhich?,x,y,2,x\nHow many?,,,7,x", [["Ada"], 1, ["7"]]),
        ("a.csv", "question,options,team\nWho?,,x", [None]),
        (
            "a.jsonl",
            [{"question": "Who?", "answers": ["Ada", "Quill"]}, {"question": "Why?"}],
            [["Ada", "Quill"], None],
        ),
        (
            "a.jsonl",
            [{"question": "Which?", "options": ["x", "y"], "answer": "y"}, {"question": "Who?", "answer": "Ada"}],
            [1, ["Ada"]],
        ),
        ("a.jsonl", [{"question": "Who?", "options": [], "answer": [], "team": "x"}], [()]),
    ],
)
def test_each_row_gets_its_kind_and_labels(tmp_path, name, content, expected):
    assert read_labels(write_file(tmp_path, name, content)) == expected


def test_single_column_keeps_commas_in_csv_and_workbook(tmp_path):
    texts = ["Who, then?", "Why?"]
    workbook = openpyxl.Workbook()
    for text in ["Question", *texts]:
        workbook.active.append([text])
    workbook.save(tmp_path / "a.xlsx")
    for path in (str(tmp_path / "a.xlsx"), write_file(tmp_path, "a.csv", 'Question\nWho, then?\n"Why?"\n')):
        assert [question.text for question in read_mixed_questions(path)] == texts


def test_title_row_named_question_is_not_a_header(tmp_path):
    assert read_labels(write_file(tmp_path, "a.csv", "Question,,,\nquestion,A,B,answer\nWhich?,x,y,B")) == [1]


def test_columns_of_open_questions_can_be_mapped(tmp_path):
    path = write_file(tmp_path, "a.csv", "Frage,Antwort\nWer?,Ada")
    assert read_labels(path, {"question": "Frage", "answer": "Antwort"}) == [["Ada"]]


@pytest.mark.parametrize(
    ("name", "content", "columns", "message"),
    [
        ("a.csv", "question,Eins,Zwei,answer\nQ,x,y,x", None, "found no options"),
        ("a.csv", "Frage,Eins,Zwei,Antwort\nQ,x,y,x", {"question": "Frage", "answer": "Antwort"}, "found no options"),
        ("a.csv", "passage,question,Eins,Zwei,answer\nP,Q,x,y,x", None, "found no options"),
        ("a.csv", "question,A,answer\nQ,x,x", None, "found no options"),
        ("a.jsonl", [{"question": "Q", "alternatives": ["x", "y"], "answer": "x"}], None, "found no options"),
        ("a.csv", "question,A,B,answer\nQ,,,B", None, "'B' names an option"),
        ("a.csv", "question,A,B,answer\nQ,x,,x", None, "at least 2 options"),
        ("a.csv", "question,answer\n,Ada", None, "the question is empty"),
    ],
)
def test_misnamed_or_missing_options_do_not_become_open_questions(tmp_path, name, content, columns, message):
    with pytest.raises(HeadhunterError, match=message):
        read_labels(write_file(tmp_path, name, content), columns)


def test_multiple_choice_reader_rejects_open_questions(tmp_path):
    with pytest.raises(HeadhunterError, match="found no options"):
        list(read_questions(write_file(tmp_path, "a.csv", "id,question\n1,Who?")))


@pytest.mark.parametrize(
    "value",
    [
        to_squad([SQUAD_QUESTION]),
        {
            "id": "a",
            "question": "Who barks?",
            "context": "Dogs bark.",
            "answers": {"text": ["Dogs"], "answer_start": [0]},
        },
    ],
    ids=["document", "row"],
)
def test_squad_paragraphs_are_dropped_on_request(tmp_path, value):
    path = write_file(tmp_path, "a.json", [value])
    assert list(read_mixed_questions(path)) == [SQUAD_QUESTION]
    expected = PassageQuestion("Who barks?", answers=(Span("Dogs"),), id="a")
    assert list(read_mixed_questions(path, keep_paragraphs=False)) == [expected]
