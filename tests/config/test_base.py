from pathlib import Path

import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.config.base import format_flags
from headhunter_tf.config.training import OptimizerSettings, TrainSettings


def test_paths_become_strings_and_single_value_becomes_tuple():
    settings = TrainSettings(output_dir=Path("runs"), corpus=Path("facts.txt"))
    assert (settings.output_dir, settings.corpus) == ("runs", ("facts.txt",))


def test_from_flags_records_explicit_names_even_with_default_values():
    assert TrainSettings.from_flags(seed=42, cs_len=3).explicit_names == {"seed", "cs_len"}


def test_select_group_copies_its_fields_and_applies_overrides():
    group = TrainSettings(seed=1, warmup=0.5, cs_len=3).select_group(OptimizerSettings, warmup=0.25)
    assert group == OptimizerSettings(seed=1, warmup=0.25)


def test_format_flags_skips_none_and_repeats_sequences():
    values = {"seed": 0, "tpu": None, "corpus": ("a", "b"), "fp16": False}
    assert format_flags(values) == ["--seed=0", "--corpus=a", "--corpus=b", "--fp16=False"]


@pytest.mark.parametrize("name", ["marks", "match_words", "leading_space"])
def test_model_option_without_flag_is_not_a_setting(name):
    with pytest.raises(HeadhunterError, match=f"there is no setting {name}"):
        TrainSettings.from_flags(**{name: False})
