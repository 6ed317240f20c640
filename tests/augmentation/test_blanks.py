from headhunter_tf.augmentation.blanks import find_blanks, find_delimiters
from headhunter_tf.data.question import Fact


def test_blanks_are_whole_phrases_including_articles():
    facts = [Fact("An owl hunts a mouse at night, in the barn."), Fact("A cat hunts the birds.")]
    assert {blank.phrase: blank.question for blank in find_blanks(facts[0], find_delimiters(facts))} == {
        "An owl": "___ hunts a mouse at night, in the barn.",
        "a mouse": "An owl hunts ___ at night, in the barn.",
        "a mouse at night, in the barn": "An owl hunts",
        "night": "An owl hunts a mouse at ___, in the barn.",
        "night, in the barn": "An owl hunts a mouse at",
        "the barn": "An owl hunts a mouse at night, in",
    }
