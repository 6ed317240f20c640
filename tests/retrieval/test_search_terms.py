"""Each kind of search term finds its own fact and passage, in the embedded index and on a cluster."""

import csv
import json

import pytest

from headhunter_tf.config.common import CorpusSettings
from headhunter_tf.data.question import Option, Question
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.corpus_retriever import inherit_language, open_retriever
from headhunter_tf.retrieval.passage_search import search_passages

# Per kind: the language, and each option with the fact that it must find among those of its kind.
CASES = {
    "symbols": ("english", {name: f"{name} was made for looms." for name in ("C", "C++", "C#", "F#", "F", ".NET")}),
    "operators": ("english", {name: f"Write {name} here." for name in ("==", "!=", "<=", "&&", "->", "::", "//")}),
    "signs": ("english", {name: f"Group {name} is rare." for name in ("A+", "A-", "O-", "O+", "AB+", "AB-")}),
    "units": (
        "english",
        {"$5": "It costs $5.", "€5": "It costs 5 €.", "5%": "It costs 5 percent.", "5 kg": "It costs 5kg."},
    ),
    "decimals": (
        "english",
        {
            "3.5": "It has 3.5 grams.",
            "5.3": "It has 5.3 grams.",
            "35": "It has 35 grams.",
            "0.25": "It has .25 grams.",
            "7.5": "It has 7.50 grams.",
            "-8": "It has −8 grams.",
            "8": "It has 8 grams.",
            "1/2": "It has ½ gram.",
            "10^3": "It has 10³ grams.",
            "1e-6": "It has 1e-6 grams.",
            "1e6": "It has 1e6 grams.",
        },
    ),
    "thousands": (
        "english",
        {
            "12000": "It holds 12,000 bricks.",
            "12": "It holds 12 bricks.",
            "13,000": "It holds 13000 bricks.",
            "14000": "It holds 14\u202f000 bricks.",
            "15,000": "It holds 15'000 bricks.",
            "2,000,000": "It holds 2.000.000 bricks.",
            "1234.5": "It holds 1,234.50 bricks.",
        },
    ),
    "part numbers": (
        "english",
        {
            "KT40": "It uses KT-40.",
            "KT-41": "It uses KT41.",
            "KT-42": "It uses KT 42.",
            "kt-43": "It uses KT\u201143.",
            "MT-40": "It uses MT_40.",
            "AB12CD": "It uses AB-12-CD.",
            "CO2": "It uses CO₂.",
            "v1.2.3": "It uses v1.2.3.",
            "v1.3.2": "It uses v1.3.2.",
        },
    ),
    "letters": (
        "english",
        {
            "nutrient": "A vitamin is a nutrient.",
            "vitamin A": "Vitamin A comes from carrots.",
            "vitamin D": "Vitamin D comes from the sun.",
            "error": "I made an error.",
            "type I": "Type I rejects a true hypothesis.",
            "type II": "Type II accepts a false hypothesis.",
            "T cell": "A T cell matures in the thymus.",
            "B cell": "A B cell matures in marrow.",
            "plan A": 'Plan "A" was the first to be tried.',
            "The Who": "The Who is a band.",
        },
    ),
    "invisible characters": (
        "english",
        {
            "porcelain": "Porce\u00adlain is fired.",
            "stone\u00adware": "Stoneware is fired.",
            "terracotta": "Terra\u200bcotta is fired.",
            "bisque": "Bis\u2060que is fired.",
            "firebrick": "Ｆｉｒｅbrick is fired.",
        },
    ),
    "chinese": (
        "english",
        {
            "冰箱": "牛奶放在冰箱里保持低温。",
            "烤箱": "面包是在烤箱里烤的。",
            "猫": "小猫在抽屉里。",
            "USB": "请用USB接口。",
        },
    ),
    "japanese": (
        "english",
        {"東京": "東京は首都です。", "京都": "京都には寺が多い。", "パン": "ﾊﾟﾝを焼く。", "ねこ": "ねこが寝ている。"},
    ),
    "thai": ("english", {"ตู้เย็น": "นมอยู่ในตู้เย็น", "เตาอบ": "ขนมปังอยู่ในเตาอบ", "งู": "มีงูในสวน", "น้ำ": "ปลาอยู่ในน้ำ"}),
    "korean": ("english", {"냉장고": "우유는 냉장고에 있다.", "오븐": "빵은 오븐에서 굽는다."}),
    "vowel points": ("none", {"كتاب": "هذا كِتَاب", "שלום": "אמר שָׁלוֹם", "елка": "Это ёлка."}),
    "german": (
        "german",
        {"Haus": "Die Häuser sind alt.", "12000": "Es sind 12.000 Ziegel.", "3,5": "Es wiegt 3,50 kg.", "12": "Um 12."},
    ),
    "french": ("french", {"cheval": "Les chevaux courent.", "eau": "Il boit de l’eau.", "ecole": "Une école ferme."}),
    "spanish": ("spanish", {"cantar": "Ellos cantaban.", "la niña": "Hay niñas.", "casa": "Es la casa."}),
    "russian": ("russian", {"книга": "Он занят книгами.", "стол": "Хлеб на столе."}),
}


@pytest.fixture
def retrieve_top_facts(run_cli, write_file, cache_directory, cluster_settings):
    def retrieve_top_facts(corpus, question, options, **flags):
        with open(questions_file := write_file("questions.csv", ""), "w", encoding="utf-8") as file:
            csv.writer(file).writerows([["question", *"ABCDEFGHIJKLM"[: len(options)]], [question, *options]])
        flags |= {"corpus": corpus, "input": questions_file, "cache_dir": cache_directory, **cluster_settings}
        output = json.loads(run_cli("retrieve", "--cs_len=1", *(f"--{name}={value}" for name, value in flags.items())))
        return [next((fact["text"] for fact in option["facts"]), None) for option in output["options"]]

    return retrieve_top_facts


@pytest.mark.parametrize("kind", CASES)
def test_option_finds_its_fact(write_file, retrieve_top_facts, kind):
    language, facts = CASES[kind]
    corpus = write_file("facts.txt", "\n".join(facts.values()))
    expected = [" ".join(fact.split()) for fact in facts.values()]
    assert retrieve_top_facts(corpus, "Which?", list(facts), language=language) == expected


@pytest.mark.parametrize("kind", CASES)
def test_question_finds_its_passage(write_file, cache_directory, cluster_settings, kind):
    language, facts = CASES[kind]
    sections = [f"# Section\n\n## {'x' * index}z\n\n{fact}\n" for index, fact in enumerate(facts.values(), 1)]
    corpus = [write_file(f"{index}.md", section) for index, section in enumerate(sections)]
    settings = CorpusSettings(corpus=corpus, language=language, cache_dir=cache_directory, **cluster_settings)
    options = (Option("true"), Option("false"))
    questions = [Question("Which?", (Option(text), *options)) for text in facts]
    results = search_passages(questions, open_retriever(settings, "passage"), 1)
    assert [hits[0].source for hits in results] == [f"{index}.md:5" for index in range(len(facts))]


@pytest.mark.parametrize(
    ("question", "facts"),
    [
        (
            "牛奶放在哪里保持低温？",
            {"冰箱": "牛奶放在冰箱里保持低温。", "烤箱": "面包是在烤箱里烤的。"},
        ),
        (
            "Which pump cools the north kiln?",
            {"KT-40": "Pump KT-40 cools the north kiln.", "KT-41": "KT-41 is a spare."},
        ),
        (
            "How much tin is in the glaze?",
            {"5.3 grams": "The glaze has 5.3 grams of tin.", "3.5 grams": "The slip has 3.5 grams."},
        ),
        (
            "What comes from raw carrots?",
            {"vitamin A": "Vitamin A comes from raw carrots.", "vitamin D": "Vitamin D needs sun."},
        ),
    ],
)
def test_complete_match_precedes_partial_match_with_question_terms(write_file, retrieve_top_facts, question, facts):
    corpus = write_file("facts.txt", "\n".join(facts.values()))
    assert retrieve_top_facts(corpus, question, list(facts)) == list(facts.values())


def test_partial_matches_follow_complete_matches(create_retriever, retrieve_texts, cluster_settings):
    facts = ["COVID-19 is a disease", "COVID spreads by air", "air is a gas"]
    retriever = create_retriever(facts, **cluster_settings)
    assert retrieve_texts(retriever, "COVID-19", "What spreads by air?") == facts[:2]


def test_soft_hyphen_entity_is_ignored(write_file, retrieve_top_facts):
    corpus = write_file("page.html", "<p>Porce&shy;lain is fired twice.</p>")
    [found, absent] = retrieve_top_facts(corpus, "Which?", ["porcelain", "lain"])
    assert found.endswith("Porcelain is fired twice.")
    assert absent is None


def test_stemming_depends_on_language(create_retriever, retrieve_texts):
    facts = ["Les chevaux courent.", "Kilns glow."]
    results = {
        language: [
            retrieve_texts(create_retriever(facts, language=language), option) for option in ("cheval", "glowing")
        ]
        for language in ("french", "english", "none")
    }
    assert results == {"french": [facts[:1], []], "english": [[], facts[1:]], "none": [[], []]}


def test_saved_index_keeps_its_language(create_retriever, retrieve_texts, load_saved, run_directory):
    create_retriever(["Les chevaux courent."], language="french").save(run_directory)
    assert retrieve_texts(load_saved(run_directory), "cheval") == ["Les chevaux courent."]
    assert inherit_language(CorpusSettings(), run_directory).language == "french"
    with pytest.raises(HeadhunterError, match="--language=french, not german"):
        load_saved(run_directory, language="german")
