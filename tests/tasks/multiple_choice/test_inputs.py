"""The defaults and the validation of multiple-choice settings. No TensorFlow."""

import shutil

import msgspec
import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.storage import paths
from headhunter_tf.tasks.multiple_choice.config import ModelConfig
from tests.support import CHECKPOINTS, create_job, create_model_config, create_train_flags, read_training_inputs


@pytest.fixture
def flags(dataset_directory, tmp_path):
    return create_train_flags(dataset_directory, tmp_path)


def test_bi_encoder_is_default_only_for_sentence_encoder(tmp_path):
    directory, layouts = shutil.copytree(CHECKPOINTS / "bert", tmp_path / "encoder"), []
    for pooling in (None, {"pooling_mode_cls_token": True}, {"pooling_mode_mean_tokens": True}):
        if pooling:
            paths.write_json(str(directory / "1_Pooling/config.json"), pooling)
        layouts.append(create_model_config(directory).layout)
    assert layouts == ["shared", "shared", "apart"]
    paper_config = create_model_config(directory, task_name="rerank_csqa")
    assert (paper_config.layout, paper_config.selected_fact_count) == ("cross", 0)
    assert not paper_config.exact_match_features
    assert not paper_config.freeze_embeddings


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [({"layout": "both"}, True), ({}, False), ({"layout": "apart", "task_name": "rerank_csqa"}, False)],
)
def test_late_interaction_requires_bi_encoder_without_task_name(overrides, expected):
    assert create_model_config(**overrides).late_interaction == expected


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [({}, 0.33), ({"layout": "both"}, 0), ({"cs_len": 0}, 0), ({"task_name": "rerank_csqa"}, 0)],
)
def test_closed_book_loss_is_default_only_for_bi_encoder_with_facts(overrides, expected):
    assert create_model_config(**{"layout": "apart"} | overrides).closed_book_loss_weight == expected


@pytest.mark.parametrize(
    ("overrides", "fact_count", "search_values"),
    [
        ({}, 20, "7,20,40"),
        ({"keep_facts": 0}, 7, "3,5,7,10"),
        ({"task_name": "rerank_csqa"}, 7, "3,5,7,10"),
        ({"task_name": "rerank_csqa", "keep_facts": 2}, 20, "7,20,40"),
    ],
)
def test_default_fact_count_is_higher_with_fact_selection(flags, overrides, fact_count, search_values):
    inputs = read_training_inputs(flags | {"cs_len": None} | overrides)
    settings = inputs.create_job(inputs.settings, replica_count=1).manifest.settings
    assert (settings["cs_len"], settings["dev_cs_len"]) == (fact_count, fact_count)
    assert inputs.get_default_search_space()["cs_len"] == search_values


@pytest.mark.parametrize(
    ("facts", "overrides", "expected"),
    [
        ("a steel spoon conducts heat\na wool sock is soft\n", {}, "QAconcept-Match"),
        ("steel conducts heat\nwool is soft\n", {}, "anyQA-Match"),
        ("steel conducts heat\nwool is soft\n", {"cs_mode": "wholeQA-Match"}, "wholeQA-Match"),
        ("steel conducts heat\nwool is soft\n", {"task_name": "rerank_csqa"}, "QAconcept-Match"),
    ],
)
def test_default_query_requires_option_only_if_corpus_mentions_options(tmp_path, facts, overrides, expected):
    rows = "".join(f"Which of {count} things conducts heat?,a steel spoon,a wool sock,A\n" for count in range(20))
    (tmp_path / "train.csv").write_text("question,A,B,answer\n" + rows)
    (tmp_path / "facts.txt").write_text(facts)
    job = create_job(create_train_flags(tmp_path, tmp_path, dev_file=None, layout="apart", **overrides))
    config = msgspec.convert(job.manifest.model, ModelConfig)
    assert (config.query_mode, config.score_by_question_and_option) == (expected, expected == "anyQA-Match")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"layout": "shared", "general_facts": True}, "--general_facts needs --layout=apart or --layout=both"),
        ({"layout": "shared", "factless_loss": 0.5}, "--factless_loss needs --layout=apart"),
        ({"layout": "both", "factless_loss": 0.5}, "--factless_loss needs --layout=apart"),
        ({"task_name": "baseline", "interceptor_heads": 2}, "--interceptor_heads has no effect with --task_name=base"),
        ({"task_name": "baseline", "layout": "cross"}, "--layout has no effect with --task_name=baseline"),
        ({"task_name": "rerank_csqa_without_rerank", "interceptor_heads": 2}, "--interceptor_heads has no effect"),
        ({"reader": "bidaf"}, "--reader needs --task_name=squad"),
    ],
)
def test_inapplicable_flag_is_rejected(flags, overrides, message):
    with pytest.raises(HeadhunterError, match=message):
        read_training_inputs(flags | overrides)


def test_disabling_inapplicable_feature_is_accepted(flags):
    assert create_job(flags | {"general_facts": False, "factless_loss": 0}).manifest == create_job(flags).manifest


def test_corpus_without_matching_facts_is_rejected(flags, tmp_path):
    (tmp_path / "facts.txt").write_text("Cows give milk.\n")
    with pytest.raises(HeadhunterError, match="a fact for only 0 of"):
        read_training_inputs(flags | {"corpus": tmp_path / "facts.txt"})
