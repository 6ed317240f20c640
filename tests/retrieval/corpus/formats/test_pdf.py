import io
import itertools
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.documents import Text, generate_pages, write_pdf
from headhunter_tf.retrieval.corpus.corpus import Corpus


def create_pdf(*pages):
    write_pdf(content := io.BytesIO(), pages)
    return content.getvalue()


def draw_lines(*lines, left=72, top=740, spacing=14):
    return [Text(line, left, top - spacing * index) for index, line in enumerate(lines)]


def draw_rows(*rows, top=740):
    return [
        Text(text, 72 + 150 * column, top - 20 * index)
        for index, row in enumerate(rows)
        for column, text in enumerate(row)
        if text
    ]


@pytest.mark.parametrize("footer", ["{}", "Page {} of 3", "Mill Guide | {}"])
def test_sentence_is_joined_across_running_header_and_footer(read_file, footer):
    bodies = ["The mill is old. Visitors to the pond must never", "feed the geese. Tea is hot.", "Ice is cold."]
    pages = [
        [Text("A Guide to the Mill", 72, 800), *draw_lines(body), Text(footer.format(number), 300, 40)]
        for number, body in enumerate(bodies, 1)
    ]
    assert read_file("a.pdf", create_pdf(*pages)) == [
        ("a.pdf:page 1", "The mill is old."),
        ("a.pdf:page 1", "Visitors to the pond must never feed the geese."),
        ("a.pdf:page 2", "Tea is hot."),
        ("a.pdf:page 3", "Ice is cold."),
    ]


def test_similar_first_lines_are_not_a_running_header(read_texts):
    pages = [draw_lines(f"Gate {number} is red.", f"Key {number} is lost.", top=770, spacing=30) for number in (1, 2)]
    assert read_texts("a.pdf", create_pdf(*pages)) == [
        "Gate 1 is red.",
        "Key 1 is lost.",
        "Gate 2 is red.",
        "Key 2 is lost.",
    ]


@pytest.mark.parametrize("is_drawn_by_row", [False, True])
def test_columns_are_read_in_turn(read_texts, is_drawn_by_row):
    left = draw_lines("The miller grinds the wheat", "between two heavy round stones.")
    right = draw_lines("The baker kneads the dough", "long before the town wakes.", left=320)
    texts = sorted(left + right, key=lambda text: -text.baseline * is_drawn_by_row)
    assert read_texts("a.pdf", create_pdf(texts)) == [
        " ".join(text.text for text in column) for column in (left, right)
    ]


@pytest.mark.parametrize("spacing", [14, 28])
def test_long_sentence_is_whole(read_texts, spacing):
    sentence = (
        "The road runs " + " and ".join(f"past Long {name} Farm" for name in ["Ash", "Elm", "Oak", "Yew"] * 6) + "."
    )
    assert read_texts("a.pdf", create_pdf(draw_lines(*textwrap.wrap(sentence, 60), spacing=spacing))) == [sentence]


def test_line_end_hyphen_is_kept_only_in_compound(read_texts):
    lines = draw_lines("Keep the oil-", "based paint in a refriger-", "ator or a cup-", "board, with the KT-", "40.")
    assert read_texts("a.pdf", create_pdf(lines)) == [
        "Keep the oil-based paint in a refrigerator or a cupboard, with the KT-40."
    ]


def test_superscript_is_exponent_or_footnote_mark(read_texts):
    texts = [Text("10", 72, 740), Text("6", 85.4, 744, 7), Text(" bricks in 1887", 89.3, 740), Text("2", 167.4, 744, 7)]
    assert read_texts("a.pdf", create_pdf(texts)) == ["10^6 bricks in 1887"]


def test_footnote_does_not_interrupt_sentence(read_texts):
    first_page = [*draw_lines("Visitors to the pond must never"), Text("See the map.", 72, 90, 8)]
    facts = read_texts("a.pdf", create_pdf(first_page, draw_lines("feed the geese.")))
    assert facts == ["Visitors to the pond must never feed the geese.", "See the map."]


def test_headings_lists_and_table_across_pages(read_passages):
    first_page = [
        Text("Mill Guide", 72, 760, 20),
        Text("Rules", 72, 720, 15),
        *draw_lines("Never bring these:", "• Dogs", "• Drums", top=700),
        Text("Tours", 72, 640, is_bold=True),
        *draw_rows(("Tour", "Adult", "Child"), ("Tower", "8", "4"), ("Cellar", "", "3"), top=610),
    ]
    second_page = draw_rows(("Pond", "2", "1"), ("Yard", "5", "0"))
    rows = ["Tower; Adult: 8; Child: 4", "Cellar; Child: 3", "Pond; Adult: 2; Child: 1", "Yard; Adult: 5; Child: 0"]
    assert [lines for _, lines in read_passages("a.pdf", create_pdf(first_page, second_page))] == [
        ["Mill Guide > Rules", "Never bring these:", "- Dogs", "- Drums"],
        ["Mill Guide > Rules > Tours", *(f"Tour: {row}" for row in rows)],
    ]


def test_wrapped_cells_are_joined(read_texts):
    header = [Text("Tour", 72, 740, is_bold=True), Text("Needs", 222, 740, is_bold=True)]
    row = [*draw_lines("Old", "Tower", top=720), *draw_lines("Boots and a", "Torch", left=222, top=720)]
    assert read_texts("a.pdf", create_pdf(header + row)) == ["Tour: Old Tower; Needs: Boots and a Torch"]


def test_page_without_text_is_reported(read_file, caplog):
    assert read_file("a.pdf", create_pdf([], draw_lines("Tea is hot."))) == [("a.pdf:page 2", "Tea is hot.")]
    assert "pages without readable text (1): 1" in caplog.text


def test_generated_pages_yield_every_sentence(read_file):
    facts = read_file("a.pdf", create_pdf(*generate_pages(60, 30)))
    assert [source for source, _ in facts] == [f"a.pdf:page {number}" for number in range(1, 61) for _ in range(3)]
    assert {len(text.split()) for _, text in facts} == {10}


@pytest.mark.parametrize(
    ("headers", "header_facts"),
    [
        ([[Text("Mill", 72, 800), Text(name, 400, 800)] for name in ("Rules", "Geese")], []),
        ([[Text(f"Mill Guide, page {number}", 72, 755)] for number in (1, 2)], []),
        ([[Text(name, 72, 800)] for name in ("Rules", "Geese")], ["Rules", "Geese"]),
    ],
    ids=["beside a constant header", "without a gap", "different on each page"],
)
def test_varying_header_does_not_interrupt_sentence(read_texts, headers, header_facts):
    bodies = [draw_lines("Visitors to the pond must never"), draw_lines("feed the geese.")]
    facts = read_texts("a.pdf", create_pdf(*(header + body for header, body in zip(headers, bodies, strict=True))))
    assert facts == ["Visitors to the pond must never feed the geese.", *header_facts]


def test_numbered_headings_are_not_a_running_header(read_texts):
    pages = [[Text(f"Kiln {number}", 72, 770, 18), *draw_lines("It is hot.")] for number in (1, 2)]
    assert read_texts("a.pdf", create_pdf(*pages)) == ["Kiln 1: It is hot.", "Kiln 2: It is hot."]


def test_equal_cells_at_top_of_two_pages_are_not_a_running_header(read_texts):
    rows = [("Tour", "Open"), ("Tower", "yes"), ("Yard", "no")], [("Pond", "Open"), ("Loft", "no"), ("Shop", "no")]
    pages = [[text._replace(font_size=10) for text in draw_rows(*page_rows, top=770)] for page_rows in rows]
    output = " ".join(read_texts("a.pdf", create_pdf(*pages)))
    assert all(text in output for row in itertools.chain(*rows) for text in row)


def test_narrow_columns_drawn_by_row_are_not_a_table(read_texts):
    sentences = [f"The {job} starts the work long before the town wakes." for job in ("miller", "baker", "smith")]
    columns = (draw_lines(*textwrap.wrap(text, 20), left=72 + 160 * index) for index, text in enumerate(sentences))
    texts = sorted(itertools.chain(*columns), key=lambda text: -text.baseline)
    assert read_texts("a.pdf", create_pdf(texts)) == sentences


def test_table_of_long_cells_is_not_columns(read_texts):
    header = [text._replace(is_bold=True) for text in draw_rows(("Kind of a trip", "Who signs the form"))]
    rows = draw_rows(("By air in Europe", "The head of sales"), ("By rail at home", "The clerk on duty"), top=720)
    assert read_texts("a.pdf", create_pdf(header + rows)) == [
        "Kind of a trip: By air in Europe; Who signs the form: The head of sales",
        "Kind of a trip: By rail at home; Who signs the form: The clerk on duty",
    ]


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.lists(st.integers(3, 30), min_size=2, max_size=8), st.integers(40, 70), st.integers(2, 6))
def test_sentences_are_invariant_to_line_and_page_breaks(tmp_path_factory, word_counts, width, lines_per_page):
    words = (f"word{index}x" for index in itertools.count())
    sentences = [" ".join(["The", *itertools.islice(words, count), "ends."]) for count in word_counts]
    lines = textwrap.wrap(" ".join(sentences), width)
    pages = [
        [Text("Mill Guide", 72, 800), *draw_lines(*lines[start : start + lines_per_page]), Text(str(number), 300, 40)]
        for number, start in enumerate(range(0, len(lines), lines_per_page), 1)
    ]
    (path := tmp_path_factory.mktemp("pdf") / "a.pdf").write_bytes(create_pdf(*pages))
    unrepeated_header = ["Mill Guide"] * (len(pages) == 1)
    assert [fact.text for fact in Corpus([str(path)]).iter_facts()] == unrepeated_header + sentences
