"""Tests the HTML report in headless Chromium."""

import datetime
from dataclasses import replace

import pytest

from headhunter_tf import Fact
from headhunter_tf.reports.formatter import Provenance
from headhunter_tf.reports.page import write_report_page
from headhunter_tf.tasks.extractive_qa.formatting import ExtractiveQaFormatter
from headhunter_tf.tasks.mixed_formatting import MixedFormatter
from headhunter_tf.tasks.multiple_choice.formatting import MultipleChoiceFormatter
from tests.reports.examples import (
    CLOSED_BOOK_ANSWER,
    EXPENSE_ANSWER,
    FOUNDER_ANSWER,
    MILK_ANSWER,
    NOT_FOUND_ANSWER,
    create_answer,
    create_answer_with_text,
    create_passage_answer,
    create_pretrained_answer,
)

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.slow

ANSWERS = [
    MILK_ANSWER,
    create_answer([0.9, 0.1], label=1, question_id="mistake", text="Which is heavier?"),
    create_answer([0.55, 0.45], label=0, question_id="unsure", abstained=True),
    create_answer([0.3, 0.7], question_id="unlabelled"),
]


@pytest.fixture
def open_report(browser, tmp_path):
    """Yields a function that opens a report. Teardown asserts that the page logged no error and requested no URL."""
    path = tmp_path / "report.html"
    page = browser.new_page(offline=True)
    errors, requested_urls = [], set()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: requested_urls.add(request.url))

    def write_and_open(answers, formatter_class=MultipleChoiceFormatter):
        write_report_page(answers, formatter_class(), str(path))
        page.goto(path.as_uri())
        expect(page.locator("#match-count")).to_contain_text(f"of {len(answers):,}")
        return page

    yield write_and_open
    page.close()
    assert (errors, requested_urls) == ([], {path.as_uri()})


def test_overview_shows_accuracy_interval_and_calibration(open_report):
    page = open_report(ANSWERS)
    expect(page.locator("#accuracy dd")).to_have_text(["66.7%", "95% interval 20.8% to 93.9%"])
    expect(page.locator("#abstained dd")).to_have_text(["1", "50.0% correct on the rest"])
    expect(page.locator("#calibration circle")).to_have_text(
        [
            "1 at 55.0% confidence: 100.0% correct",
            "1 at 80.0% confidence: 100.0% correct",
            "1 at 90.0% confidence: 0.0% correct",
        ]
    )


def test_facts_are_shaded_by_weight_and_show_sources(open_report):
    page = open_report([replace(MILK_ANSWER, effects=((0.01,), (-0.02, 0.4, 0.0), ()))])
    facts = page.locator("details[open] li")
    expect(facts.locator(".source")).to_have_text(["facts.txt:3", "facts.txt:2", "facts.txt:4"])
    expect(facts.locator(".effect")).to_have_text(["effect +0.40", "effect -0.02", "effect +0.00"])
    colors = facts.evaluate_all("rows => rows.map(row => getComputedStyle(row).backgroundColor)")
    assert [float(color.split("/")[1].strip(" )")) for color in colors] == [0.75, 0.25, 0]
    page.get_by_text("oven", exact=True).click()
    expect(page.get_by_text("An oven is hot.")).to_be_visible()


def test_search_filter_and_sort_select_questions(open_report):
    page = open_report(ANSWERS)
    ids = page.locator("article .id")
    page.select_option("#filter", "incorrect")
    expect(ids).to_have_text(["mistake"])
    page.select_option("#filter", "abstained")
    expect(ids).to_have_text(["unsure"])
    page.select_option("#filter", "all")
    page.select_option("#order", label="Least confident first")
    expect(ids).to_have_text(["unsure", "unlabelled", "milk", "mistake"])
    page.fill("#search", "HOT milk")
    expect(ids).to_have_text(["milk"])
    expect(page.get_by_text("An oven is hot.")).to_be_visible()
    page.fill("#search", "(.*")
    expect(page.locator("#match-count")).to_have_text("0 of 4")


@pytest.mark.parametrize("answers", [[], [replace(MILK_ANSWER, question=replace(MILK_ANSWER.question, answer=None))]])
def test_accuracy_is_hidden_without_labels(open_report, answers):
    page = open_report([replace(answer, weights=None) for answer in answers])
    expect(page.locator("article")).to_have_count(len(answers))
    expect(page.locator("#accuracy, .weight, .correct, .incorrect")).to_have_count(0)
    expect(page.locator("#calibration")).to_be_hidden()


def test_user_text_is_not_parsed_as_html(open_report):
    text = "</script><img src=x onerror=alert(1)><!-- $style &amp; é 😀"
    page = open_report([create_answer_with_text(text)])
    expect(page.locator(".id, .context, h2, .option, .fact, .source")).to_have_text([text] * 9)


def test_theme_follows_system_preference_until_toggled(open_report):
    page = open_report(ANSWERS)
    light, dark = "rgb(245, 246, 248)", "rgb(18, 21, 27)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    page.reload()
    expect(page.locator("article")).to_have_count(len(ANSWERS))
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", light)


def test_large_report_is_paginated_and_fully_searchable(open_report):
    page = open_report(
        [replace(MILK_ANSWER, question=replace(MILK_ANSWER.question, id=f"q{index}")) for index in range(10_000)]
    )
    expect(page.locator("article")).to_have_count(50)
    page.click("#show-more")
    expect(page.locator("article .id")).to_have_text([f"q{index}" for index in range(100)])
    page.fill("#search", "q9999")
    expect(page.locator("article .id")).to_have_text(["q9999"])
    expect(page.locator("#show-more")).to_be_hidden()


def test_passage_view_highlights_best_span(open_report):
    passage = "😀 <b>Bees</b> make honey."
    page = open_report(
        [
            create_passage_answer(passage, "honey", labels=["honey"], question_id="correct"),
            create_passage_answer(passage, "honey", labels=[], confidence=0.6, question_id="incorrect"),
            create_passage_answer(passage, "honey", confidence=0.1, abstained=True, question_id="unlabelled"),
        ],
        ExtractiveQaFormatter,
    )
    expect(page.locator("#f1 dd")).to_have_text(["50.0", "exact match 50.0, of 2"])
    expect(page.locator("#NoAns_f1 .value")).to_have_text("0.0")
    expect(page.locator("mark")).to_have_text(["honey"] * 3)
    expect(page.locator(".context").first).to_have_text(passage)
    page.select_option("#filter", "incorrect")
    expect(page.locator("article .id")).to_have_text(["incorrect"])
    expect(page.locator("article .note")).to_have_text(["Expected: no answer. F1 0"])
    page.select_option("#filter", "all")
    page.fill("#search", "BEES unlabelled")
    expect(page.locator("article .id")).to_have_text(["unlabelled"])


def test_evidence_shows_headings_source_and_highlighted_sentence(open_report):
    page = open_report([EXPENSE_ANSWER])
    expect(page.locator(".evidence").locator(".headings, .source, mark")).to_have_text(
        ["Travel > Expenses", "travel.md:5", "Fines are not."]
    )
    expect(page.locator(".evidence p").last).to_have_text("Hotels 🏨 are paid. Fines are not. Keep receipts.")
    expect(page.locator("summary")).to_have_text(["Also read: travel.md:9"])
    expect(page.get_by_text("Book hotels early.")).to_be_hidden()
    page.fill("#search", "early")
    expect(page.get_by_text("Book hotels early.")).to_be_visible()


def test_unsupported_answers_have_warning_and_filter_but_no_evidence(open_report):
    page = open_report([EXPENSE_ANSWER, replace(EXPENSE_ANSWER, supported=False), CLOSED_BOOK_ANSWER, MILK_ANSWER])
    expect(page.locator("#supported dd")).to_have_text(["33.3%", "2 not found in the corpus"])
    page.select_option("#filter", label="Not found in the corpus")
    expect(page.locator("article .warning")).to_contain_text(["not found in the corpus", "guess without evidence"])
    expect(page.get_by_text("best guess")).to_have_count(2)
    expect(page.locator("mark, .evidence")).to_have_count(0)


@pytest.mark.parametrize(
    ("answer", "formatter_class"),
    [(MILK_ANSWER, MultipleChoiceFormatter), (create_passage_answer("Bees", "Bees"), ExtractiveQaFormatter)],
)
def test_truncated_answers_have_badge_tile_and_filter(open_report, answer, formatter_class):
    page = open_report([answer, replace(answer, truncated=True)], formatter_class)
    expect(page.locator(".badge.warning")).to_have_text(["truncated"])
    expect(page.locator("#truncated .value")).to_have_text("1")
    page.select_option("#filter", "truncated")
    expect(page.locator("#match-count")).to_have_text("1 of 2")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (replace(EXPENSE_ANSWER, provenance=Provenance("t5", ("docs", "facts.txt"))), ["t5", "docs, facts.txt"]),
        (CLOSED_BOOK_ANSWER, ["t5", "none"]),
        (replace(MILK_ANSWER, provenance=Provenance("runs/mine")), ["runs/mine", "the run's default"]),
    ],
)
def test_header_names_model_corpus_and_date(open_report, answer, expected):
    start_date = datetime.date.today()
    *names, date = open_report([answer, answer]).locator("#provenance dd").all_text_contents()
    assert names == expected
    assert start_date <= datetime.date.fromisoformat(date) <= datetime.date.today()


def test_accuracy_is_grouped_by_any_column_and_groups_filter_questions(open_report):
    extras = [{"row": str(index)} | ({"kind": "table"} if index < 40 else {}) for index in range(60)]
    page = open_report(
        [create_answer([0.9, 0.1], label=int(index < 10), extra=extra) for index, extra in enumerate(extras)]
    )
    expect(page.locator("#group-rows td")).to_have_text(
        ["(blank)", "20", "100.0%", "", "83.9% to 100.0%", "table", "40", "75.0%", "", "59.8% to 85.8%"]
    )
    for value, count in [("table", 40), ("(blank)", 20)]:
        page.get_by_role("button", name=value, exact=True).click()
        expect(page.locator("#match-count")).to_have_text(f"{count} of 60")
    page.click("#group-filter")
    expect(page.locator("#match-count")).to_have_text("60 of 60")
    page.select_option("#group-column", label="row (60)")
    expect(page.locator("#group-rows tr")).to_have_count(50)
    page.click("#show-more-groups")
    expect(page.locator("#group-rows button")).to_have_text([str(index) for index in range(60)])


def test_passages_columns_and_provenance_are_not_parsed_as_html(open_report):
    text = "</script><img src=x onerror=alert(1)> &amp; 😀"
    answer = create_pretrained_answer([Fact(f"{text}\n{text}", text)], text, provenance=Provenance(text, (text,)))
    page = open_report([replace(answer, question=replace(answer.question, extra=((text, text),)))])
    page.select_option("#group-column", label=f"{text} (1)")
    selector = "#provenance div:not(:last-child) dd, #group-rows button, .headings, .source, mark"
    expect(page.locator(selector)).to_have_text([text] * 6)


def test_mixed_report_shows_each_question_in_its_own_view(open_report):
    page = open_report([FOUNDER_ANSWER, EXPENSE_ANSWER, NOT_FOUND_ANSWER], MixedFormatter)
    expect(page.locator("#accuracy .value")).to_have_text("100.0%")
    expect(page.locator("#f1 .value")).to_have_text("100.0")
    expect(page.locator("#supported .value")).to_have_text("66.7%")
    expect(page.locator("article mark")).to_have_text(["Ada Quill", "Fines are not."])
    expect(page.locator("article").last).to_contain_text("not found in the corpus")
    page.fill("#search", "history.md")
    expect(page.locator("article")).to_have_count(1)
