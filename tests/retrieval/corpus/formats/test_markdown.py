import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headhunter_tf.retrieval.corpus.corpus import Corpus


def test_markup_is_stripped_and_lines_are_counted(read_file):
    text = (
        "---\nauthor: x\n---\nIt is **white** & [cold](http://x).\nIt `spoils`.\n\n```\ncode()\n```\n\n"
        "| Pet | Purrs | Barks |\n|---|---|---|\n| cat | yes | no |\n| dog | | yes |\n\n> - a\n>\n>   b\n> - c"
    )
    assert read_file("a.md", text) == [
        ("a.md:4", "It is white & cold."),
        ("a.md:5", "It spoils."),
        ("a.md:13", "Pet: cat; Purrs: yes; Barks: no"),
        ("a.md:14", "Pet: dog; Barks: yes"),
        ("a.md:16", "a"),
        ("a.md:18", "b"),
        ("a.md:19", "c"),
    ]


@pytest.mark.parametrize(
    ("markdown", "facts"),
    [
        ("Ivy is ~~edible~~ toxic.", ["Ivy is toxic."]),
        ("Use Map<Key> or <script> for 2<sup>8</sup> ids.", ["Use Map<Key> or <script> for 2^8 ids."]),
        ("!!! note\n    Ivy is toxic.\n\n??? tip\n\n    Wear gloves.", ["Ivy is toxic.", "Wear gloves."]),
        ('!!! danger "Never eat"\n\n    - Ivy\n    - Yew', ["Never eat: Ivy", "Never eat: Yew"]),
        (":::warning\nIvy is toxic.\n:::\n\n> [!NOTE]\n> So is yew.", ["Ivy is toxic.", "So is yew."]),
        ("```{warning}\nIvy is *toxic*.\n```", ["Ivy is toxic."]),
        ('{% hint style="info" %}\nIvy is toxic.\n{% endhint %}', ["Ivy is toxic."]),
        ("##\xa0Toxic\n\n-\xa0Ivy", ["Toxic: Ivy"]),
        ("Ivy is toxic.[^1]\n\n[^1]: Mildly.", ["Ivy is toxic.", "Mildly."]),
        ("Ivy <!-- not --> is toxic.\n\n<div>So is yew.</div>", ["Ivy is toxic.", "So is yew."]),
        ("    Ivy is toxic.\n\nSo is yew.", ["So is yew."]),
    ],
)
def test_extensions_yield_visible_text(read_texts, markdown, facts):
    assert read_texts("a.md", markdown) == facts


def test_passage_has_front_matter_title_and_code(read_passages):
    text = '---\ntitle: "Setup"\n---\nRun:\n\n```sh\nmake\nmake test\n```'
    assert read_passages("a.md", text) == [("a.md:4", ["Setup", "Run:", "make", "make test"])]


LINE_FORMATS = [
    "{}",
    "{}.",
    "## {}",
    "- {}",
    "  - {}",
    "1. {}",
    "> {}",
    "**{}**",
    "    {}",
    "",
    "!!! note",
    "| {} | a |\n|-|-|",
]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(LINE_FORMATS), max_size=10))
def test_no_word_is_lost(tmp_path_factory, line_formats):
    text = "\n".join(line_format.format(f"W{index}x") for index, line_format in enumerate(["{}", *line_formats]))
    (path := tmp_path_factory.mktemp("markdown") / "a.md").write_text(text)
    output = " ".join(passage.text for passage in Corpus([str(path)]).iter_passages())
    assert set(re.findall(r"W\d+x", output)) == set(re.findall(r"W\d+x", text))
