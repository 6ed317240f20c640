import base64
import contextlib
import csv
import html
import io
import json
import re
import urllib.parse

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from headhunter_tf.data.question import Fact, Option, Question, format_option_letter
from headhunter_tf.data.readers import read_questions
from headhunter_tf.data.references import expand_option_references
from headhunter_tf.errors import HeadhunterError

seeded_settings = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
texts = st.text("ab AB01.,;\t\n\"'\\{[é中😀\u2028", min_size=1, max_size=8).map(str.strip).filter(bool)
option_texts = st.lists(texts, min_size=2, max_size=5)


@seeded_settings
@given(texts, option_texts, st.lists(st.builds(Fact, texts, texts), max_size=2), st.integers(0, 1))
def test_question_round_trips_through_json(parse_file, text, options, facts, answer):
    question = Question(text, tuple(Option(option, tuple(facts)) for option in options), "id", answer)
    assert parse_file("a.jsonl", json.dumps(question.to_json(), ensure_ascii=False)) == [question]


@seeded_settings
@given(texts, option_texts, st.sampled_from(",;\t"), st.integers(0, 1))
def test_question_round_trips_through_csv(parse_file, text, options, delimiter, answer):
    table = io.StringIO()
    rows = [["answer_letter", "question", *"ABCDE"], ["AB"[answer], text, *options]]
    csv.writer(table, delimiter=delimiter).writerows(rows)
    assert parse_file("a.csv", table.getvalue()) == [Question(text, tuple(map(Option, options)), "row-1", answer)]


line_texts = st.text("ab 01~=#{}:\\/[%é", min_size=1, max_size=8).map(lambda text: f"w{text}".strip())
quizzes = st.lists(st.tuples(line_texts, st.lists(line_texts, min_size=2, max_size=5), st.integers(0, 1)), min_size=1)


def summarize_questions(questions):
    return [(question.text, [option.text for option in question.options], question.answer) for question in questions]


@seeded_settings
@given(quizzes, st.sampled_from(".)"), st.sampled_from(["\n", "\n\n", "\r\n\r\n"]))
def test_questions_round_trip_through_aiken(parse_file, quiz, marker, separator):
    blocks = [
        "\n".join([text, *(f"{'ABCDE'[i]}{marker} {option}" for i, option in enumerate(options))])
        + f"\nANSWER: {'AB'[answer]}"
        for text, options, answer in quiz
    ]
    assert summarize_questions(parse_file("a.txt", separator.join(blocks))) == quiz


@seeded_settings
@given(quizzes, st.sampled_from([" ", "\n", " #feedback\n"]))
def test_questions_round_trip_through_gift(parse_file, quiz, separator):
    def escape_text(text):
        return re.sub(r"[~=#{}:\\]", r"\\\g<0>", text)

    blocks = [
        f"::{escape_text(text)}::{escape_text(text)} {{"
        + "".join(f"{'~='[i == answer]}{escape_text(option)}{separator}" for i, option in enumerate(options))
        + "}"
        for text, options, answer in quiz
    ]
    assert summarize_questions(parse_file("a.txt", "\n\n".join(blocks))) == quiz


@seeded_settings
@given(quizzes)
def test_questions_round_trip_through_headerless_csv(parse_file, quiz):
    quiz = [(f"{text}?", options[:2], answer) for text, options, answer in quiz]
    table = io.StringIO()
    csv.writer(table).writerows([text, *options, "AB"[answer]] for text, options, answer in quiz)
    assert summarize_questions(parse_file("a.csv", table.getvalue())) == quiz


@seeded_settings
@given(option_texts, st.sampled_from([json.dumps, str, lambda options: str(np.array(options))]))
def test_option_list_round_trips_through_one_cell(parse_file, options, format_list):
    table = io.StringIO()
    csv.writer(table).writerows([["question", "choices", "answer_index"], ["Q", format_list(options), 1]])
    assert summarize_questions(parse_file("a.csv", table.getvalue())) == [("Q", options, 1)]


@seeded_settings
@given(texts, texts, texts, st.integers(0, 1))
def test_question_round_trips_through_copa_xml(parse_file, premise, first, second, answer):
    children = "<p>{}</p>\n<a1>{}</a1><a2>{}</a2>".format(*map(html.escape, (premise, first, second)))
    content = f'<corpus><item asks-for="cause" most-plausible-alternative="{answer + 1}">{children}</item></corpus>'
    expected = Question("What was the cause?", (Option(first), Option(second)), "row-1", answer, premise)
    assert parse_file("a.xml", content) == [expected]


TRIVIA_ENCODERS = [html.escape, urllib.parse.quote, lambda text: base64.b64encode(text.encode()).decode()]


@seeded_settings
@given(st.lists(texts, min_size=3, max_size=3, unique=True), st.sampled_from(TRIVIA_ENCODERS))
def test_question_round_trips_through_trivia_encodings(parse_file, values, encode_text):
    text, correct, incorrect = f"Which {values[0]}", *values[1:]
    record = {"type": "multiple", "question": text, "correct_answer": correct}
    record = {key: encode_text(value) for key, value in record.items()} | {
        "incorrect_answers": [encode_text(incorrect)]
    }
    ((actual_text, options, answer),) = summarize_questions(parse_file("a.json", json.dumps({"results": [record]})))
    assert (actual_text, options[answer], options[1 - answer]) == (text, correct, incorrect)


@seeded_settings
@given(texts, st.lists(texts, min_size=2, max_size=5, unique=True))
def test_option_order_is_independent_of_which_option_is_correct(parse_file, text, options):
    records = [
        {"question": text, "correct_answer": correct}
        | {f"distractor{i}": option for i, option in enumerate(options) if option != correct}
        for correct in options
    ]
    questions = parse_file("a.json", json.dumps(records))
    assert len({question.options for question in questions}) == 1
    assert [question.options[question.answer].text for question in questions] == options


@seeded_settings
@given(
    st.lists(st.tuples(st.permutations("01234"), st.integers(0, 2)), min_size=1, max_size=4),
    st.sampled_from(["zero_based", "one_based", "text"]),
)
def test_numeric_answers_are_read_correctly_or_rejected(write_file, rows, answer_format):
    lines = ["question,A,B,C,answer"]
    for options, index in rows:
        key = {"zero_based": index, "one_based": index + 1, "text": options[index]}[answer_format]
        lines.append(f"Q,{','.join(options[:3])},{key}")
    path, expected = write_file("a.csv", "\n".join(lines)), [index for _, index in rows]
    field = {"zero_based": "answer_index", "one_based": "answer_number", "text": "answer_text"}[answer_format]
    assert [question.answer for question in read_questions(path, {field: "answer"})] == expected
    try:
        outcome = [question.answer for question in read_questions(path)]
    except HeadhunterError as error:
        outcome = field in error.hint
    assert outcome in (expected, True)


@seeded_settings
@given(st.integers(2, 64).flatmap(lambda count: st.tuples(st.just(count), st.integers(0, count - 1))))
def test_letters_beyond_z_are_column_names_and_answers(parse_file, count_and_answer):
    count, answer = count_and_answer
    header = ["id", "question", *map(format_option_letter, range(count)), "answer"]
    row = ["q1", "Q", *(f"text {index}" for index in range(count)), format_option_letter(answer)]
    (question,) = parse_file("a.csv", f"{','.join(header)}\n{','.join(row)}")
    assert (len(question.options), question.answer, question.labels) == (count, answer, ())


VALID_FILES = {
    "aiken.txt": b"Which?\nA) x\nB) y\nANSWER: B\n\nWho?\nA. x\nB. y\nANSWER: A\n",
    "gift.txt": b"$CATEGORY: c\n\n::t::[html]Which <b>one</b>? {=x#yes ~%50%y \\} ~z}\n\nTrue? {T}\n",
    "copa.xml": b'<c>\n<i asks-for="cause" most-plausible-alternative="1"><p>P</p><a1>x</a1><a2>y</a2></i>\n</c>',
    "list.csv": b"question,choices,answer\nQ,\"['x' 'y\\n', 'z']\",1\n",
    "headerless.csv": b'Which is it?,w,"x, y",z,A\nWho is it?,w,x,y,C\n',
    "race.txt": b'{"article": "a", "id": "1", "questions": ["Q"], "options": [["x", "y"]], "answers": ["A"]}',
    "trivia.json": b'{"results": [{"question": "Q", "correct_answer": "x", "incorrect_answers": ["y"]}]}',
    "a.csv": b'id,question,A,B,C,answer\n1,"Q, R",x,y,,2\n2,S,x,y,A and B,0\n',
    "a.json": b'[{"question": {"stem": "Q", "choices": [{"label": "A", "text": "x"}, {"label": "B", '
    b'"text": "y", "facts": [{"text": "f"}]}]}, "answerKey": "A"}]',
}
splices = st.binary(max_size=3) | st.sampled_from([bytes([byte]) for byte in b'",\n[]{}:09\\'])


@seeded_settings
@given(st.lists(st.tuples(st.integers(0, 150), st.integers(0, 4), splices), min_size=1, max_size=3))
def test_corrupt_file_raises_only_headhunter_error(parse_file, edits):
    for name, content in VALID_FILES.items():
        for position, length, splice in edits:
            start = position % len(content)
            content = content[:start] + splice + content[start + length :]
        with contextlib.suppress(HeadhunterError):
            parse_file(name, content)


json_values = st.recursive(
    st.sampled_from([None, True, -1, 0, 1, 10**30, 1.5, "", "A", "1", "²", "ß", "\ud800", "A and B"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["text", "label", "facts", "source", "stem", "A"]), inner)
    ),
    max_leaves=6,
)


@settings(seeded_settings, max_examples=40)
@given(json_values, json_values)
def test_arbitrary_json_raises_only_headhunter_error(parse_file, first, second):
    valid_record = {"question": "Q", "choices": ["x", "y"], "answer": 0}
    all_overrides = [{key: first} for key in ("question", "choices", "answer", "answerKey", "id", "extra")]
    all_overrides += [{"option_labels": first}, {"answer": None, "label": first}]
    all_overrides += [{"choices": [first, second]}, {"choices": {"label": first, "text": ["x", second]}}]
    for overrides in all_overrides:
        with contextlib.suppress(HeadhunterError):
            parse_file("a.jsonl", json.dumps(valid_record | overrides))
    for record in (
        {"question": "Q", "mc1_targets": first},
        {"question": "Q", "mc1_targets": {"choices": first, "labels": second}},
        {"question": "Q", "correct_answer": first, "incorrect_answers": second},
        {"article": "A", "questions": first, "options": second},
        {"results": first, "data": second},
    ):
        with contextlib.suppress(HeadhunterError):
            parse_file("a.jsonl", json.dumps(record))


OPTION_TEXTS = ["x", "cat", "dog", "(b)", "(a)", "A and B", "B or C", "all of these", "both of the above"]


@seeded_settings
@given(st.lists(st.sampled_from(OPTION_TEXTS), min_size=2, max_size=5))
def test_reference_expansion_is_idempotent(options):
    expanded = expand_option_references(Question("Which?", tuple(map(Option, options))))
    assert expand_option_references(expanded) == expanded
