from dataclasses import replace

import pytest

from headhunter_tf import Fact, Option
from headhunter_tf.tasks.multiple_choice.formatting import MultipleChoiceFormatter
from tests.reports.examples import (
    CLOSED_BOOK_ANSWER,
    EXPENSE_ANSWER,
    MILK_ANSWER,
    create_answer,
    create_pretrained_answer,
    format_answers,
    format_csv_rows,
    render_answer,
)

FORMATTER = MultipleChoiceFormatter()


def test_csv_row_has_prediction_and_top_fact():
    assert format_answers(FORMATTER, [MILK_ANSWER], "csv").splitlines() == [
        "id,question,prediction,prediction_text,confidence,answer,correct,probabilities,top_fact,top_fact_source,"
        "supported,truncated,evidence,evidence_source",
        "milk,Where is milk kept cold?,B,fridge,0.8000,B,1,A=0.1500 B=0.8000 C=0.0500,"
        "A fridge keeps milk cold.,facts.txt:3,,0,,",
    ]


def test_csv_cells_are_empty_for_missing_values():
    rows = format_csv_rows(
        FORMATTER,
        [
            create_answer([0.4, 0.6], label=0, abstained=True),
            create_answer([0.4, 0.6]),
            create_answer([0.4, 0.6], label=0),
        ],
    )
    cells = [(row["prediction"], row["answer"], row["correct"]) for row in rows]
    assert cells == [("", "A", ""), ("B", "", ""), ("B", "A", "0")]


def test_submission_has_one_letter_per_id_and_no_header():
    answers = [
        MILK_ANSWER,
        create_answer([0.2, 0.3, 0.5], abstained=True, question_id="unsure"),
        create_answer([0.0] * 27 + [1.0], question_id="wide"),
    ]
    assert format_answers(FORMATTER, answers, "submission") == "milk,B\nunsure,C\nwide,AB\n"


def test_plain_output_has_bars_prediction_and_ranked_facts():
    assert render_answer(FORMATTER, MILK_ANSWER).splitlines() == [
        "Where is milk kept cold?",
        "",
        "  ████░░░░░░░░░░░░░░░░░░░░░░░░░░  15.0% oven",
        "    1.00 An oven is hot. (facts.txt:1)",
        "",
        "▶ ████████████████████████░░░░░░  80.0% fridge",
        "    0.75 A fridge keeps milk cold. (facts.txt:3)",
        "    0.25 A fridge has a door. (facts.txt:2)",
        "    0.00 Magnets stick to a fridge. (facts.txt:4)",
        "",
        "  ██░░░░░░░░░░░░░░░░░░░░░░░░░░░░   5.0% drawer",
        "",
        "Answer: fridge",
    ]


def test_effects_are_printed_next_to_facts():
    text = render_answer(FORMATTER, replace(MILK_ANSWER, effects=((0.01,), (-0.02, 0.4, 0.0), ())))
    assert "0.75 effect +0.40 A fridge keeps milk cold." in text
    assert "0.25 effect -0.02 A fridge has a door." in text


def test_abstention_marks_no_option():
    text = render_answer(FORMATTER, replace(MILK_ANSWER, prediction=None))
    assert text.endswith("Abstained: the best option, fridge, has only 80.0%.")
    assert "▶" not in text


def test_other_options_show_two_facts_in_retrieval_order_without_weights():
    text = render_answer(FORMATTER, replace(MILK_ANSWER, weights=None, prediction=0, probabilities=(0.8, 0.15, 0.05)))
    assert "- A fridge has a door. (facts.txt:2)\n    - A fridge keeps" in text
    assert "and 1 more" in text


def test_best_option_shows_top_seven_facts():
    fridge = Option("fridge", tuple(Fact(f"fact {index}") for index in range(20)))
    question = replace(MILK_ANSWER.question, options=(Option("oven", ()), fridge, Option("drawer", ())))
    text = render_answer(FORMATTER, replace(MILK_ANSWER, question=question, weights=((), (0.0,) * 19 + (1.0,), ())))
    assert "1.00 fact 19" in text
    assert "0.00 fact 5\n         and 13 more" in text


def test_facts_are_sorted_by_effect_if_present():
    text = render_answer(FORMATTER, replace(MILK_ANSWER, effects=((0.01,), (-0.02, 0.01, 0.4), ())))
    assert text.index("Magnets stick") < text.index("has a door") < text.index("keeps milk cold")


def test_csv_has_evidence_only_if_supported():
    answers = [
        EXPENSE_ANSWER,
        replace(EXPENSE_ANSWER, supported=False, truncated=True),
        create_pretrained_answer([Fact("Prices\n=1+1", "@prices.md:2")], "=1+1", truncated=None),
    ]
    assert [[*row.values()][-4:] for row in format_csv_rows(FORMATTER, answers)] == [
        ["1", "0", "Fines are not.", "travel.md:5"],
        ["0", "1", "", ""],
        ["1", "", "'=1+1", "'@prices.md:2"],
    ]


def test_supported_answer_prints_passage_with_marked_sentence():
    assert render_answer(FORMATTER, EXPENSE_ANSWER).splitlines() == [
        "Which expense is not reimbursed?",
        "",
        "  ███░░░░░░░░░░░░░░░░░░░░░░░░░░░  10.0% hotels",
        "▶ ███████████████████████████░░░  90.0% fines",
        "",
        "Evidence: Travel > Expenses (travel.md:5)",
        "    Hotels 🏨 are paid.",
        "  > Fines are not.",
        "    Keep receipts.",
        "Also read: travel.md:9",
        "",
        "Answer: fines",
    ]


@pytest.mark.parametrize(
    ("passage", "expected"),
    [
        (Fact("Fines are not.", "facts.txt:1"), "Evidence: (facts.txt:1)\n  > Fines are not."),
        (Fact("\nFines are not.", "context"), "Evidence: (context)\n  > Fines are not."),
        (Fact("Hotels are. Fines are not."), "Evidence:\n    Hotels are.\n  > Fines are not."),
    ],
)
def test_passage_without_headings_is_printed_once(passage, expected):
    text = render_answer(FORMATTER, create_pretrained_answer([passage], "Fines are not."))
    assert text.endswith(f"fines\n\n{expected}\n\nAnswer: fines")


@pytest.mark.parametrize(("prediction", "prefix"), [(1, ""), (None, "Abstained. ")])
def test_unsupported_answer_prints_warning_and_sources_but_no_passage(prediction, prefix):
    assert render_answer(FORMATTER, replace(EXPENSE_ANSWER, supported=False, prediction=prediction)).splitlines() == [
        "Which expense is not reimbursed?",
        "",
        "The answer was not found in the corpus.",
        "",
        "  ███░░░░░░░░░░░░░░░░░░░░░░░░░░░  10.0% hotels",
        "  ███████████████████████████░░░  90.0% fines",
        "",
        "Passages read: travel.md:5, travel.md:9",
        "",
        f"{prefix}Best guess: fines",
    ]


def test_missing_corpus_is_distinguished_from_corpus_without_matches():
    assert "no corpus or context, so this is a guess without evidence" in render_answer(FORMATTER, CLOSED_BOOK_ANSWER)
    assert "not found in the corpus" in render_answer(FORMATTER, create_pretrained_answer([], ""))


def test_abstention_between_tied_options_keeps_passages():
    text = render_answer(FORMATTER, replace(EXPENSE_ANSWER, prediction=None, probabilities=(0.5, 0.5)))
    assert "Also read: travel.md:9\n\nAbstained: the best option" in text


@pytest.mark.parametrize("answer", [MILK_ANSWER, EXPENSE_ANSWER])
@pytest.mark.parametrize("truncated", [True, False, None])
def test_truncation_is_printed(answer, truncated):
    assert ("Truncated: " in render_answer(FORMATTER, replace(answer, truncated=truncated))) == bool(truncated)


def test_text_format_prints_each_answer_under_its_id():
    lines = format_answers(FORMATTER, [MILK_ANSWER, EXPENSE_ANSWER], "text").splitlines()
    assert [line for line in lines if line.startswith(("==", "Answer", "  >"))] == [
        "== milk ==",
        "Answer: fridge",
        "== expense ==",
        "  > Fines are not.",
        "Answer: fines",
    ]
