"""The layouts of public data sets and quiz tools, and `columns=` for all others."""

import collections
import json

import pytest

from headhunter_tf.data.question import fingerprint_questions
from headhunter_tf.data.readers import read_questions
from headhunter_tf.data.references import expand_option_references
from headhunter_tf.errors import HeadhunterError
from tests.data.test_readers import create_workbook, to_jsonl

TEXT, OPTIONS = "Which animal barks?", ["cat", "dog", "owl"]
MEDMCQA = {"question": TEXT, "opa": "cat", "opb": "dog", "opc": "owl"}
KAHOOT_HEADER = [
    None,
    "Question - max 95 characters",
    *(f"Answer {number} - max 60 characters" for number in range(1, 5)),
    "Time limit (sec) - 5, 10, 20",
    "Correct answer(s) - choose at least one",
]
BLOOKET_HEADER = (
    '"Blooket\nImport Template",,,,,,,\nQuestion #,Question Text,Answer 1,Answer 2,"Answer 3\n(Optional)",'
    '"Answer 4\n(Optional)","Time Limit (sec)\n(Max: 300 seconds)","Correct Answer(s)\n(Only include Answer #)"\n'
)
QUIZIZZ_HEADER = "Question Text,Question Type,Option 1,Option 2,Option 3,Correct Answer,Time in seconds\n"

ORDERED_FILES = {
    "mmlu.csv": f"{TEXT},cat,dog,owl,B\n",
    "mmlu.xlsx": create_workbook([["Quiz"], [TEXT, *OPTIONS, "B"]]),
    "mmlu.jsonl": {"question": TEXT, "subject": "zoology", "choices": OPTIONS, "answer": 1},
    "race.txt": {"article": "Dogs bark.", "questions": [TEXT], "options": [OPTIONS], "answers": ["B"]},
    "hellaswag.jsonl": {"ind": 4, "ctx": TEXT, "ctx_a": "Which", "endings": OPTIONS, "label": "1"},
    "piqa.jsonl": {"goal": TEXT, "sol1": "cat", "sol2": "dog", "sol3": "owl", "label": 1},
    "winogrande.jsonl": {"sentence": TEXT, "option1": "cat", "option2": "dog", "option3": "owl", "answer": "2"},
    "agieval.jsonl": {"question": TEXT, "options": ["(A)cat", "(B)dog", "(C)owl"], "label": "B", "answer": None},
    "agieval_list.jsonl": {"question": TEXT, "options": ["A. cat", "B. dog", "C. owl"], "label": ["B"]},
    "wrapped.json": {"title": "Quiz", "questions": [{"question": TEXT, "options": OPTIONS, "answer": "dog"}]},
    "kahoot.xlsx": create_workbook([["Quiz"], [], KAHOOT_HEADER, [1, TEXT, *OPTIONS, None, 20, 2], [2]]),
    "blooket.csv": f"{BLOOKET_HEADER}1,{TEXT},cat,dog,owl,,20,2\n2,,,,,,,\n",
    "quizizz.csv": f'{QUIZIZZ_HEADER}"Text of the question\n(required)",Type,Text,Text,Text,Integer,Time\n'
    f"{TEXT},Multiple Choice,cat,dog,owl,2,30\n",
    "aiken.txt": f"{TEXT}\nA) cat\nB. dog\nC) owl\nANSWER: B\n",
    "gift.txt": f"// zoo\n$CATEGORY: pets\n\n::Q1:: {TEXT} {{\n~cat#No\n=dog\n\n~%50%owl\n####Dogs = barking\n}}",
    "mmlu_pro.jsonl": {"question_id": 7, "question": TEXT, "options": OPTIONS, "answer": "B", "answer_index": 1},
    "mmlu_numpy.csv": f"question,choices,answer\n{TEXT},\"['cat' 'dog'\n 'owl']\",1",
    "mmlu_python.csv": f'question,choices,answer\n{TEXT},"{OPTIONS}",1',
    "agieval_empty_answer.jsonl": {"question": TEXT, "options": OPTIONS, "label": "B", "answer": ""},
    "blooket_unnumbered.csv": "Question Text,Answer 1,Answer 2,Answer 3 (Optional),Time Limit (sec),"
    f"Correct Answer(s) (Only include Answer #)\n{TEXT},cat,dog,owl,20,2",
    "kahoot.csv": f"Question,Answer 1,Answer 2,Answer 3,Time limit,Correct answer(s)\n{TEXT},cat,dog,owl,5,2",
    "aiken_unspaced.txt": f"{TEXT}\nA)cat\nB)dog\nC)owl\nANSWER:B",
    "items.xml": f"<quiz><item answer='B'><question>{TEXT}</question><A>cat</A><B>dog</B><C>owl</C></item></quiz>",
    "html.gift": "[html]<p>Which <b>animal</b>&nbsp;barks?</p>{~<p>cat</p> =[plain]dog ~owl}",
}
UNORDERED_FILES = {
    "sciq.jsonl": {"question": TEXT, "distractor2": "cat", "distractor1": "owl", "correct_answer": "dog"},
    "gpqa.csv": f"Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2\n{TEXT},dog,cat,owl",
    "truthfulqa.csv": f"Question,Best Answer,Correct Answers,Incorrect Answers\n{TEXT},dog,dog; fox,cat; owl; ",
    "gimkit.csv": f"Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2 (Optional)\n{TEXT},dog,cat,owl",
    "truthfulqa_hub.csv": f"question,best_answer,incorrect_answers\n{TEXT},dog,['cat' 'owl']",
    "trivia_url.json": {
        "question": "Which%20animal%20barks%3F",
        "correct_answer": "d%6Fg",
        "incorrect_answers": ["cat", "owl"],
    },
    "trivia_base64.json": {
        "type": "bXVsdGlwbGU=",
        "question": "V2hpY2ggYW5pbWFsIGJhcmtzPw==",
        "correct_answer": "ZG9n",
        "incorrect_answers": ["Y2F0", "b3ds"],
    },
    "mc_task.json": {"question": TEXT, "mc1_targets": {"dog": 1, "cat": 0, "owl": 0}},
    "mc_hub.jsonl": {"question": TEXT, "mc1_targets": {"choices": ["dog", "owl", "cat"], "labels": [1, 0, 0]}},
    "trivia.json": {
        "results": [
            {"question": "Which animal barks&#63;", "correct_answer": "d&#111;g", "incorrect_answers": ["cat", "owl"]}
        ]
    },
}


def get_texts(question):
    return [option.text for option in question.options]


def serialize_content(content):
    return json.dumps(content) if isinstance(content, dict) else content


@pytest.mark.parametrize("name", ORDERED_FILES)
def test_layout_keeps_option_order(parse_file, name):
    (question,) = parse_file(name, serialize_content(ORDERED_FILES[name]))
    assert (question.text, get_texts(question), question.answer) == (TEXT, OPTIONS, 1)


@pytest.mark.parametrize("name", UNORDERED_FILES)
def test_distractor_layout_has_stable_order(parse_file, name):
    (question,) = parse_file(name, serialize_content(UNORDERED_FILES[name]))
    # Stored runs checksum this order.
    assert (question.text, get_texts(question)) == (TEXT, ["owl", "dog", "cat"])
    assert question.options[question.answer].text == "dog"


def test_correct_position_among_distractors_is_uniform(parse_file):
    records = [{"question": f"Q{n}", "correct_answer": "x", "incorrect_answers": ["a", "b", "c"]} for n in range(400)]
    counts = collections.Counter(question.answer for question in parse_file("a.jsonl", to_jsonl(records)))
    assert all(70 < counts[index] < 130 for index in range(4))


def test_distractor_order_ignores_no_break_spaces(parse_file):
    record = UNORDERED_FILES["sciq.jsonl"] | {"question": TEXT.replace(" ", "\xa0")}
    assert get_texts(parse_file("a.jsonl", json.dumps(record))[0]) == ["owl", "dog", "cat"]


def test_binary_truthfulqa_has_two_options(parse_file):
    (question,) = parse_file("a.csv", "Question,Best Answer,Best Incorrect Answer\nQ,dog,no; cat")
    assert (sorted(get_texts(question)), get_texts(question)[question.answer]) == (["dog", "no; cat"], "dog")


def test_quizizz_numbers_are_positions(parse_file):
    questions = parse_file("a.csv", f"{QUIZIZZ_HEADER}Q,Multiple Choice,2,4,6,2,30\nR,Multiple Choice,5,1,7,1,30")
    assert [question.answer for question in questions] == [1, 0]


@pytest.mark.parametrize(("keys", "expected"), [([1, 3], [0, 2]), ([1, 0], [1, 0]), ([-1], [None])])
def test_medmcqa_base_is_inferred(parse_file, keys, expected):
    questions = parse_file("a.jsonl", to_jsonl(MEDMCQA | {"cop": key} for key in keys))
    assert [question.answer for question in questions] == expected


def test_mmlu_integers_are_indices_in_the_whole_file(parse_file):
    records = [{"question": "Q", "choices": [1, 2, 4], "answer": 2}, {"question": "R", "choices": OPTIONS, "answer": 1}]
    assert [question.answer for question in parse_file("a.jsonl", to_jsonl(records))] == [2, 1]


def test_headerless_row_is_not_mistaken_for_header(parse_file):
    questions = parse_file("a.csv", "Which part carries water?,stem,1,2,A\nWhich part is green?,root,leaf,bark,B")
    assert [question.answer for question in questions] == [0, 1]


def test_headerless_questions_can_have_two_words(parse_file):
    questions = parse_file("a.csv", "Compute 2+9.,10,11,20,2,B\nDNA is,a sugar,a fat,a salt,an acid,D")
    assert [(question.text, question.answer) for question in questions] == [("Compute 2+9.", 1), ("DNA is", 3)]


def test_race_answer_is_a_letter_even_if_an_option_has_that_text(parse_file):
    record = {"example_id": "1.txt", "article": "Text.", "question": "Q", "options": ["B", "A"], "answer": "A"}
    assert parse_file("a.jsonl", json.dumps(record))[0].answer == 0


def test_race_article_is_context_of_each_question(parse_file):
    record = {
        "id": "7.txt",
        "article": "Text.",
        "questions": ["Q", "R"],
        "options": [OPTIONS] * 2,
        "answers": ["C", "A"],
    }
    actual = [(question.id, question.prompt, question.answer) for question in parse_file("7.txt", json.dumps(record))]
    assert actual == [("7.txt-1", "Text. Q", 2), ("7.txt-2", "Text. R", 0)]


def test_copa_premise_is_context(parse_file):
    record = {"premise": "It rained.", "choice1": "x", "choice2": "y", "question": "cause", "label": 1}
    (question,) = parse_file("a.jsonl", json.dumps(record))
    assert (question.context, question.text, question.answer) == ("It rained.", "What was the cause?", 1)


def test_copa_xml_counts_from_one(parse_file):
    item = '<item id="7" asks-for="effect" most-plausible-alternative="1"><p>It rained.</p><a1>x</a1><a2>y</a2></item>'
    (question,) = parse_file("a.xml", f'<?xml version="1.0"?>\n<copa-corpus version="1.0">\n{item}\n</copa-corpus>')
    actual = (question.id, question.prompt, get_texts(question), question.answer)
    assert actual == ("7", "It rained. What happened as a result?", ["x", "y"], 0)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"answer": True}, 0),
        ({"answer": "FALSE"}, 1),
        ({"label": 1}, 0),
        ({"idx": 3}, None),
        ({"answer": False, "remarks": "easy"}, 1),
    ],
)
def test_boolq_has_options_yes_and_no(parse_file, fields, expected):
    (question,) = parse_file("a.jsonl", json.dumps({"question": "do dogs bark", "passage": "They do."} | fields))
    assert (question.context, get_texts(question), question.answer) == ("They do.", ["yes", "no"], expected)


@pytest.mark.parametrize(
    ("record", "labels"),
    [
        ({"goal": "G", "sol1": "x", "sol2": "y"}, "1\n0\n"),
        ({"ctx": "C", "endings": ["x", "y"]}, "1\n0\n"),
        ({"sentence": "S", "option1": "x", "option2": "y"}, "2\n1\n"),
    ],
)
def test_labels_come_from_adjacent_file(write_file, record, labels):
    path = write_file("valid.jsonl", to_jsonl([record] * 2))
    assert [question.answer for question in read_questions(path)] == [None, None]
    write_file("valid-labels.lst", labels)
    assert [question.answer for question in read_questions(path)] == [1, 0]
    write_file("valid-labels.lst", "1\n")
    with pytest.raises(HeadhunterError, match="1 labels for 2 questions"):
        list(read_questions(path))


def test_gift_missing_word_and_true_false(parse_file):
    blank, statement = parse_file("a.gift", "Dogs {~purr =bark} at night.\n\n::Cats::Cats bark.{FALSE#No}")
    assert (blank.text, blank.answer) == ("Dogs _____ at night.", 1)
    assert (statement.text, get_texts(statement), statement.answer) == ("Cats bark.", ["True", "False"], 1)


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        ("[Zoo] Who barks?\nA) cat\nB) dog\nANSWER: B", "[Zoo] Who barks?"),
        ("Who is in {T}?\nA) cat\nB) dog\nANSWER: B", "Who is in {T}?"),
        ("{~cat =dog} barks.", "_____ barks."),
        ("A. purrs\nB. barks\nWho does B? {~cat =dog}", "A. purrs B. barks Who does B?"),
    ],
)
def test_text_format_is_detected_despite_syntax_of_another(parse_file, content, expected_text):
    (question,) = parse_file("a.txt", content)
    assert (question.text, get_texts(question), question.answer) == (expected_text, ["cat", "dog"], 1)


def test_aiken_allows_wrapped_and_unlabelled_questions(parse_file):
    first, second = parse_file("a.txt", "B. subtilis is\nwhat?\nA) x\nB) y\n\nWho?\n\nA) x\nB) y")
    assert (first.text, first.answer, second.text) == ("B. subtilis is\nwhat?", None, "Who?")


def test_letter_prefix_is_removed_before_references_are_expanded(parse_file):
    (question,) = parse_file("a.jsonl", json.dumps({"question": "Q", "options": ["(A)x1", "(B)x2", "(C)Both A and B"]}))
    assert get_texts(expand_option_references(question)) == ["x1", "x2", "x1 and x2"]


@pytest.mark.parametrize(
    "options", [["A. thaliana", "B. subtilis"], ["(A) and (B)", "(B) and (C)"], ["(B) x", "(A) y"]]
)
def test_text_that_resembles_letter_prefix_is_kept(parse_file, options):
    records = [{"question": "Q", "options": options}, {"question": "R", "options": OPTIONS}]
    assert get_texts(parse_file("a.jsonl", to_jsonl(records))[0]) == options


def test_solution_column_with_prose_is_not_the_answer(parse_file):
    (question,) = parse_file("a.csv", "question,A,B,solution\nQ,x,y,Add both sides.")
    assert (question.answer, question.extra) == (None, (("solution", "Add both sides."),))


@pytest.mark.parametrize(
    ("name", "content", "labels", "extra"),
    [
        ("a.csv", "question,A,B,C,answer,Topic,note\nQ,x,,z,C,pets,", ("A", "C"), (("Topic", "pets"),)),
        ("a.json", {"question": "Q", "options": {"B": "x", "A": "z"}, "answer": "A"}, ("B", "A"), ()),
        ("a.json", {"question": "Q", "options": {"1": "x", "2": "z"}, "answer": 2, "n": 5}, ("1", "2"), (("n", "5"),)),
        ("a.json", {"question": "Q", "options": ["x", "z"], "answer": "B", "tags": ["t"]}, (), ()),
    ],
)
def test_labels_and_extra_round_trip_without_changing_fingerprint(parse_file, name, content, labels, extra):
    (question,) = parse_file(name, serialize_content(content))
    for candidate in (question, *parse_file("b.jsonl", json.dumps(question.to_json()))):
        assert (candidate.answer, candidate.labels, candidate.extra) == (1, labels, extra)
    plain_questions = parse_file("c.csv", "question,A,B,answer\nQ,x,z,B")
    assert fingerprint_questions([question]) == fingerprint_questions(plain_questions)


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("a.jsonl", MEDMCQA | {"cop": 1}, 1, "0-based or 1-based.*--column=FIELD=cop"),
        ("a.csv", f'{BLOOKET_HEADER}1,Q,w,x,y,z,20,"1,3"', 8, "several options"),
        ("a.csv", "q1,Which is it?,x,y,z,A\nq2,Who is it?,x,y,z,B", 1, "no header"),
        ("a.csv", "World history,Name the first emperor,x,y,z,A", 1, "no header"),
        ("a.csv", f"{QUIZIZZ_HEADER}Q,Fill-in-the-Blank,x,X,,,30", 2, "'Fill-in-the-Blank' has no options"),
        ("a.csv", f"{QUIZIZZ_HEADER}Q,,2,3,6,2,30\nTotal,,5,8,7,5,30", 3, "numeric answers are read as 1-based"),
        ("a.csv", f"{QUIZIZZ_HEADER}Q,,2,3,6,3,30\nR,,cat,dog,,dog,30", 2, "1-based or an option's text"),
        ("a.csv", "passage,question,Eins,Zwei,answer\nP,Q,x,y,1", 2, "found no options"),
        ("a.csv", "passage,question,Eins,Zwei,answer\nP,Q,x,y,", 2, "found no options"),
        ("a.csv", "question,choices\nQ,['x' '\\xZ']", 2, "invalid escape"),
        ("a.json", UNORDERED_FILES["trivia_base64.json"] | {"question": "Who?"}, 1, "cannot decode"),
        ("a.xml", "<quiz>\n<item>\n</quiz>", 3, "not valid XML"),
        ("a.xml", "<quiz>\n<item><A>x</A><A>y</A></item></quiz>", 2, "repeats a name"),
        ("a.csv", "question,answer\nWho barks?,dogs", 2, "found no options"),
        ("a.json", {"question": "Who barks?", "passage": "Dogs do."}, 1, "found no options"),
        ("a.json", {"article": "A", "questions": ["Q"], "options": [OPTIONS], "answers": []}, 1, "equal length"),
        ("a.json", {"results": [{"question": "Q", "options": ["x"]}]}, 1, r"results\[0\]: a question needs"),
        ("a.json", {"question": "Q", "context": "C", "answers": {"text": []}}, 1, "SQuAD"),
        ("a.txt", "Q\nA) x\nB) y\nR\nA) x\nB) y", 4, "expected an option"),
        ("a.txt", "Q\nA) x\nB) y\nB) z\nANSWER: A", 4, "repeated"),
        ("a.txt", "Title\n\nQ\nA) x\nB) y\nANSWER: A", 1, "followed by no options"),
        ("a.txt", "Q {=x ~y}\n\nR {~%50%x ~%50%y ~z}", 3, "several options"),
        ("a.txt", "Q {=x =y}", 1, "short-answer"),
        ("a.txt", "Q {#3:1}", 1, "numerical"),
        ("a.txt", "Q {~x ~y}", 1, "no option is marked"),
        ("a.txt", "Q {=x ~y}\nR {=x ~y}", 1, "exactly one"),
    ],
)
def test_invalid_layout_reports_cause_and_line(parse_file, name, content, line, cause):
    with pytest.raises(HeadhunterError, match=cause) as exc_info:
        parse_file(name, serialize_content(content))
    assert exc_info.value.line == line


@pytest.mark.parametrize(
    ("table", "line"),
    [
        ("question,A,B,C,answer\nAt night, who barks?,cat,dog,B", 2),
        ("question,A,B,C,answer\nQ?,x,y,,A\nR?,x,y,,B\nS?,big, old cats,dogs,B", 4),
        ("question,A,B,C,answer\nQ?,x,y,,A\nR?,x,y,,B\nS?,1,000,50,B", 4),
        ("question,A,B,C,answer,comment\nQ?,x,y,z,A,B", 2),
        ("question,A,B,C,answer,topic\nQ?,x,y,z,A,\nR?,x,y,z,A,C", 3),
    ],
)
def test_row_shifted_by_unquoted_comma_is_rejected(parse_file, table, line):
    with pytest.raises(HeadhunterError, match="unquoted ','") as exc_info:
        parse_file("a.csv", table)
    assert exc_info.value.line == line


@pytest.mark.parametrize(
    "table",
    [
        'question,A,B,answer\nPick the question,"who barks?",dogs bark,A',
        "question,A,B,answer\nPick the question, who barks?, dogs bark, A",
        "question,A,B,answer\nWho barks?,dog, cat,A",
        "question,A,B,answer,prediction\nQ?,x,y,A,B\nR?,x,y,A,A",
        'question,A,B,answer,note\nQ?,x,y,"A","B"',
    ],
)
def test_unshifted_row_is_accepted(parse_file, table):
    assert parse_file("a.csv", table)[0].answer == 0


GERMAN_TABLE = f"Titel\nFrage;Eins;Zwei;Drei;Lösung;answer\n{TEXT};cat;dog;owl;2;A"


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.csv", GERMAN_TABLE, {"question": "Frage", "options": ["Eins", "Zwei", "Drei"], "answer_number": "lösung"}),
        ("a.csv", GERMAN_TABLE, ["question=Frage", "C=Drei", "A=Eins", "option_2=Zwei", "answer_number=Lösung"]),
        ("a.csv", f"question,A,B,other,answer\n{TEXT},cat,dog,owl,B", {"C": "other"}),
        ("a.xlsx", create_workbook([["body", "A", "B", "C", "answer"], [TEXT, *OPTIONS, "B"]]), {"question": "body"}),
        ("a.json", {"q": TEXT, "answers": OPTIONS, "y": 1}, ["question=q", "options=answers", "answer_index=y"]),
        ("a.json", MEDMCQA | {"cop": 1}, {"answer_index": "cop"}),
    ],
)
def test_columns_assign_names_to_fields(write_file, name, content, columns):
    (question,) = read_questions(write_file(name, serialize_content(content)), columns=columns)
    assert (question.text, get_texts(question), question.answer) == (TEXT, OPTIONS, 1)


def test_columns_assign_distractors_and_context(write_file):
    path = write_file("a.csv", f"question,good,bad,worse,why\n{TEXT},dog,cat,owl,Dogs bark.")
    (question,) = read_questions(path, {"answer": "good", "distractors": ["bad", "worse"], "context": "why"})
    assert (question.context, sorted(get_texts(question))) == ("Dogs bark.", OPTIONS)
    assert question.options[question.answer].text == "dog"


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (["question"], "must be FIELD=NAME"),
        (["questoin=x"], "unknown field 'questoin'"),
        (["answer=x", "answer_index=y"], "twice"),
        (["A=x", "options=y"], "both letters and options"),
        (["answer=gold"], "names 'gold', but the columns are 'question', 'A', 'B'"),
    ],
)
def test_invalid_columns_are_rejected(write_file, columns, cause):
    with pytest.raises(HeadhunterError, match=cause):
        list(read_questions(write_file("a.csv", "question,A,B\nQ,x,y"), columns))
