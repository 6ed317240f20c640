import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headhunter_tf.retrieval.corpus.formats.html import parse_html


@pytest.mark.parametrize(
    ("html", "facts"),
    [
        ("<nav>Home</nav><style>p {}</style><p>It is <b>wh</b>ite<!-- no -->.<script>a < b</script>", ["It is white."]),
        ("<p>It costs <del>8</del><ins>9</ins> euros.", ["It costs 9 euros."]),
        ('<p hidden>No.</p><p>Tea is <span style="display: none">not</span> hot.', ["Tea is hot."]),
        ("<p>Earthen&shy;ware is po&#8203;rous.", ["Earthenware is porous."]),
        ("<p>It has 2<sup>16</sup> cells in 4 m<sup>2</sup>.", ["It has 2^16 cells in 4 m^2."]),
        (
            "<p>It opened in 1887<sup>2</sup> on the 3<sup>rd</sup> of May<sup>5</sup>.",
            ["It opened in 1887 on the 3rd of May."],
        ),
        ('<p>It holds 40<sup><a href="#n">1</a></sup> and 10<sup>-3</sup>.', ["It holds 40 and 10^-3."]),
        ("<p>Tea is never<br>served cold<br>Ice is cold", ["Tea is never served cold", "Ice is cold"]),
        ("<html><body><p>Tea is hot.</p></body></html><p>Ice is cold.", ["Tea is hot.", "Ice is cold."]),
        ("<dl><dt>Kiln<dd>An oven<dt>Loom<dd>A frame</dl>", ["Kiln: An oven", "Loom: A frame"]),
        ("<p><b>Sauna</b></p><p>It is hot.", ["Sauna: It is hot."]),
        (
            "<p>Bags must not exceed<br>25 kg.<p>Ask the<br>Manager.",
            ["Bags must not exceed 25 kg.", "Ask the Manager."],
        ),
        ("<p>It has 10<sup>1</sup><b><sup>2</sup></b> or 2<sup>n+1</sup>.", ["It has 10^12 or 2^(n+1)."]),
        ("<p>Add <math><msup><mn>10</mn><mn>3</mn></msup></math> g.", ["Add 10^3 g."]),
        ("<p>Add <math><mfrac><mn>1</mn><mrow><mi>a</mi><mo>+</mo><mi>b</mi></mrow></mfrac></math>.", ["Add 1/(a+b)."]),
        ("<dialog>Saved.</dialog><p><input type=checkbox>Pets allowed", ["☐ Pets allowed"]),
        ("<div>" * 1_500 + "Tea is hot.", ["Tea is hot."]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_visible_text_is_extracted(read_texts, html, facts):
    assert read_texts("a.html", html) == facts


@pytest.mark.parametrize(
    ("rows", "facts"),
    [
        (
            "<tr><td><p>saw</p><td><p>cuts wood</p><tr><td><p>awl</p><td><p>makes holes</p>",
            ["saw: cuts wood", "awl: makes holes"],
        ),
        ("<tr><th>Weight<td>23 kg<tr><th>Colour<td>red", ["Weight: 23 kg", "Colour: red"]),
        ("<tr><td>Weight<td>23 kg<tr><td>Width<td>40 cm", ["Weight: 23 kg", "Width: 40 cm"]),
        ("<tr><td>Item<td>Price<tr><td>Tea<td>2", ["Item: Tea; Price: 2"]),
        ("<tr><td>tool<td>hot<tr><td>kiln<td>yes", ["tool: kiln; hot: yes"]),
        ("<tr><td>kiln<td>yes<tr><td>loom<td>no", ["kiln: yes", "loom: no"]),
        ("<tr><th>Plan<th>Export<tr><td>Free<td><img alt=No>", ["Plan: Free; Export: No"]),
        ("<caption>Fares</caption><tr><th>To<th>Adult<tr><td>Rye<td>8", ["Fares: To: Rye; Adult: 8"]),
        (
            "<tr><th rowspan=2>Town<th colspan=2>Fare<tr><th>Adult<th>Child"
            "<tr><td rowspan=2>Rye<td>8<td>4<tr><td colspan=2>0",
            ["Town: Rye; Fare Adult: 8; Fare Child: 4", "Town: Rye; Fare Adult: 0; Fare Child: 0"],
        ),
        ("<tr><th>Item<th>Price<tr><th colspan=2>Winter<tr><td>Tea<td>2", ["Winter: Item: Tea; Price: 2"]),
        ("<tr><td><h2>Sauna</h2><p>It is hot.<td>It is small.", ["Sauna: It is hot.", "Sauna: It is small."]),
    ],
)
def test_table_row_is_one_fact(read_texts, rows, facts):
    assert read_texts("a.html", f"<table>{rows}</table>") == facts


@pytest.mark.parametrize(
    ("declaration", "encoding", "text"),
    [
        ('<meta charset="windows-1252">', "cp1252", "A “café”"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=iso-8859-1">', "cp1252", "A “café”"),
        ('<meta charset="shift_jis">', "shift_jis", "牛乳は白い"),
        ('<?xml version="1.0" encoding="ISO-8859-2"?>', "iso-8859-2", "Łódź"),
        ('<!-- я --><meta charset="windows-1251">', "cp1251", "Молоко"),
        ('<meta charset="gb2312">', "gbk", "镕"),
        ("", "utf-8", "A “café”"),
        ("", "utf-16", "A “café”"),
    ],
)
def test_declared_charset_is_used(read_texts, declaration, encoding, text):
    assert read_texts("a.html", f"{declaration}<p>{text}".encode(encoding)) == [text]


def test_sources_are_line_numbers(read_file):
    html = "<p>\nTea is\nhot. Ice is cold.</p>" + "\n" * 70_000 + "<p>Jam is sweet."
    assert [source for source, _ in read_file("a.html", html)] == ["a.html:2", "a.html:3", "a.html:70003"]


def test_title_is_not_repeated_in_heading_path(read_passages):
    assert read_passages("a.html", "<title>Pool | Gym</title><h1>Pool</h1><p>It is warm.") == [
        ("a.html:1", ["Pool", "It is warm."])
    ]


TAGS = ["p", "div", "ul", "li", "dl", "dt", "dd", "table", "tr", "td", "th", "caption", "h2", "b", "br", "pre", "tbody"]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from(["<{}>", "<{}>", "</{}>"]), st.sampled_from(TAGS), st.booleans()), max_size=12)
)
def test_malformed_html_loses_no_word(parts):
    html = "".join(form.format(tag) + f" W{index}x " * has_text for index, (form, tag, has_text) in enumerate(parts))
    output = " ".join(block.text for block in parse_html(html.encode()))
    assert set(re.findall(r"W\d+x", output)) == set(re.findall(r"W\d+x", html))
