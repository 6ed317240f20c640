import json
from dataclasses import replace

from headhunter_tf.tasks.extractive_qa.formatting import ExtractiveQaFormatter
from headhunter_tf.tasks.extractive_qa.metrics import score_answers
from tests.reports.examples import (
    FOUNDER_ANSWER,
    NOT_FOUND_ANSWER,
    create_passage_answer,
    format_answers,
    format_csv_rows,
    render_answer,
)

FORMATTER = ExtractiveQaFormatter()
PASSAGE = "Bees make sweet honey in summer."
ANSWERS = [
    create_passage_answer(PASSAGE, "honey", labels=["sweet honey"], question_id="partial"),
    create_passage_answer(PASSAGE, "Bees", labels=[], confidence=0.2, abstained=True, question_id="unanswerable"),
    create_passage_answer(PASSAGE, "summer", question_id="unlabelled"),
]


def test_csv_row_has_best_span_and_f1():
    assert format_answers(FORMATTER, ANSWERS, "csv").splitlines() == [
        "id,question,prediction,confidence,best,start,answer,f1,truncated,supported,evidence,evidence_source",
        f"partial,What is produced?,honey,0.9000,honey,16,sweet honey,0.6667,0,1,{PASSAGE},",
        "unanswerable,What is produced?,,0.2000,Bees,0,,1.0000,0,0,,",
        f"unlabelled,What is produced?,summer,0.9000,summer,25,,,0,1,{PASSAGE},",
    ]


def test_submission_maps_ids_to_answer_texts():
    submission = json.loads(format_answers(FORMATTER, ANSWERS, "submission"))
    assert submission == {"partial": "honey", "unanswerable": "", "unlabelled": "summer"}


def test_empty_submission_is_valid_json():
    assert json.loads(format_answers(FORMATTER, [], "submission")) == {}


def test_report_stores_each_passage_once():
    report = FORMATTER.build_report_data(ANSWERS)
    assert report["passages"] == [PASSAGE]
    assert [question["correct"] for question in report["questions"]] == [False, True, None]


def test_span_is_printed_in_brackets():
    assert render_answer(FORMATTER, ANSWERS[0]).splitlines() == [
        "What is produced?",
        "",
        "Bees make sweet [honey] in summer.",
        "",
        "Answer: honey (90.0%)",
    ]


def test_abstention_prints_best_span():
    assert render_answer(FORMATTER, ANSWERS[1]).endswith("Abstained: the best span, Bees, has only 20.0%.")


def test_long_passage_is_truncated_around_span():
    answer = create_passage_answer("x" * 300 + "honey" + "y" * 300, "honey")
    assert f"...{'x' * 200}[honey]{'y' * 200}..." in render_answer(FORMATTER, answer, width=500).splitlines()


def test_truncation_is_in_terminal_csv_and_metrics():
    answers = [replace(ANSWERS[0], truncated=truncated) for truncated in (True, False, None)]
    message = "Truncated: the question exceeded the model's token budget."
    assert [message in render_answer(FORMATTER, answer) for answer in answers] == [True, False, False]
    assert [row["truncated"] for row in format_csv_rows(FORMATTER, answers)] == ["1", "0", ""]
    assert score_answers(answers)["truncated"] == 1
    assert "truncated" not in score_answers(answers[1:])


def test_corpus_answer_shows_its_sentence_and_source():
    assert render_answer(ExtractiveQaFormatter(), FOUNDER_ANSWER).splitlines()[2:] == [
        "Evidence: History (history.md:3)",
        "    It opened in 1990.",
        "  > Ada Quill founded it.",
        "",
        "Answer: Ada Quill (90.0%)",
    ]
    (row,) = format_csv_rows(ExtractiveQaFormatter(), [FOUNDER_ANSWER])
    assert (row["supported"], row["evidence"], row["evidence_source"]) == ("1", "Ada Quill founded it.", "history.md:3")
    assert FOUNDER_ANSWER.to_json()["evidence"]["sentence"] == "Ada Quill founded it."


def test_answer_without_passages_is_not_found_in_the_corpus():
    lines = render_answer(ExtractiveQaFormatter(), NOT_FOUND_ANSWER).splitlines()
    assert lines == ["Who sings?", "", "The answer was not found in the corpus."]
    assert NOT_FOUND_ANSWER.to_json()["evidence"] is None
