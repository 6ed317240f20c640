import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headhunter_tf.retrieval.corpus.sentences import split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["It weighs approx. 4 kg.", "See Fig. 2 and Eq. 11 for the rest."],
        ["Bring tools, e.g. Allen keys.", "Dr. Lee has No. 5."],
        ["Das Fest ist am 9. Mai.", "Wir essen z. B. Brot bzw. Käse.", "Im 20. Jahrhundert war es anders."],
        ["See Thm. 3 for the proof.", "It cost approx. $4 mil. for the roof.", "Order qty. 5 at most."],
        ["Montag, 12. März ist frei.", "Sein 80. Geburtstag kostet 5 Mio. Euro.", "Die Hauptstr. 5 ist nah."],
        ["The limit is 25.", "30 more may wait."],
        ["It is small.", "Open main.C first."],
    ],
)
def test_only_sentence_ends_are_boundaries(sentences):
    assert [text for _, text in split_sentences(" ".join(sentences))] == sentences


def test_text_without_spaces_is_split():
    assert [text for _, text in split_sentences("牛奶是白色的。冰是冷的。")] == ["牛奶是白色的。", "冰是冷的。"]


def test_each_sentence_counts_preceding_newlines():
    assert list(split_sentences("\nTea is\nhot. Ice is cold.\nYes.")) == [
        (1, "Tea is hot."),
        (2, "Ice is cold."),
        (3, "Yes."),
    ]


@settings(derandomize=True, deadline=None)
@given(st.text('aB3 .!?"(\n。é'))
def test_no_character_is_lost(paragraph):
    joined = "".join(text for _, text in split_sentences(paragraph))
    assert "".join(joined.split()) == "".join(paragraph.split())
