"""Version 1 manifests that lack the keys which later releases added."""

import json

import msgspec
import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.storage import migrations
from headhunter_tf.storage.job_directory import JobDirectory
from headhunter_tf.storage.manifest import ManifestFile
from headhunter_tf.storage.run_directory import RUN_MANIFEST
from headhunter_tf.tasks.multiple_choice.config import ModelConfig
from tests.support import ROOT

# tuning.search defines the same manifest, but it imports TensorFlow.
SEARCH_MANIFEST = ManifestFile("search.json", [migrations.migrate_search_v1])
RUN_V1 = json.loads((ROOT / "tests/stored/release_0_1/run/run.json").read_text())
SEARCH_SPACE_V1 = {"learning_rate": [True, 1e-5, 3e-4], "cs_len": [False, 3, 5, 7, 10]}
ORIGIN_DEFAULTS = {"pretrained_head": False, "keep_quotes": False}
DISABLED_FEATURES = {
    "keep_facts": 0,
    "marks": False,
    "freeze_embeddings": False,
    "general_facts": False,
    "match_words": False,
    "leading_space": False,
    "factless_loss": 0,
}


@pytest.fixture
def migrate_manifest(tmp_path):
    def write_and_read(manifest_file, content):
        file = tmp_path / manifest_file.name
        file.write_text(json.dumps(content))
        manifest = JobDirectory(str(tmp_path), manifest_file).read_manifest()
        assert json.loads(file.read_text()) == content
        return manifest

    return write_and_read


def test_run_has_later_features_disabled(migrate_manifest):
    assert DISABLED_FEATURES.keys().isdisjoint([*RUN_V1["model"], *RUN_V1["identity"]])
    manifest = migrate_manifest(RUN_MANIFEST, RUN_V1)
    assert manifest.task == "multiple_choice"
    assert manifest.identity == RUN_V1["identity"] | DISABLED_FEATURES
    assert DISABLED_FEATURES.items() <= manifest.model.items()


def test_run_has_complete_model_config(migrate_manifest):
    model = migrate_manifest(RUN_MANIFEST, RUN_V1).model
    config = msgspec.convert(model, ModelConfig)
    assert json.loads(msgspec.json.encode(config)) == model  # No field falls back to a current default.
    assert (config.query_mode, config.inference_fact_count) == ("QAconcept-Match", 4)
    assert config.encoder.shares_layers


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"cs_len": 4}, {"layout": "shared", "cs_mode": "QAconcept-Match"}),
        ({"cs_len": 7}, {"layout": "shared", "cs_mode": "QAconcept-Match", "cs_len": 7}),
        ({"cs_len": 4, "layout": "cross", "cs_mode": "wholeQA-Match"}, {}),
    ],
)
def test_run_defaults_exclude_explicit_flags(migrate_manifest, flags, expected):
    run = RUN_V1 | {name: RUN_V1[name] | flags for name in ("identity", "settings")}
    assert migrate_manifest(RUN_MANIFEST, run).defaults == ORIGIN_DEFAULTS | DISABLED_FEATURES | expected


@pytest.mark.parametrize("later_keys", [{}, {"layout": "apart"}, {"keep_facts": 3, "marks": True, "cs_len": 7}])
def test_search_defaults_have_stored_values_and_search_space(migrate_manifest, later_keys):
    identity = RUN_V1["identity"] | later_keys | {"search space": SEARCH_SPACE_V1}
    manifest = migrate_manifest(SEARCH_MANIFEST, {"format": 1, "identity": identity})
    expected = DISABLED_FEATURES | {"layout": "shared", "cs_mode": "QAconcept-Match", "cs_len": 4} | later_keys
    assert manifest.task == "multiple_choice"
    assert manifest.identity == DISABLED_FEATURES | identity
    assert manifest.defaults == ORIGIN_DEFAULTS | expected | {
        "search": ["learning_rate=1e-05..0.0003", "cs_len=3,5,7,10"]
    }


def test_reader_search_gets_no_multiple_choice_keys(migrate_manifest):
    identity = {"reader": "bidaf", "search space": {"warmup": [True, 0.0, 0.2]}}
    manifest = migrate_manifest(SEARCH_MANIFEST, {"format": 1, "identity": identity})
    assert (manifest.task, manifest.identity) == ("extractive_qa", identity)
    assert manifest.defaults == ORIGIN_DEFAULTS | {"search": ["warmup=0.0..0.2"]}


@pytest.mark.parametrize("manifest_file", [RUN_MANIFEST, SEARCH_MANIFEST], ids=lambda file: file.name)
def test_newer_format_is_rejected(migrate_manifest, manifest_file):
    version = manifest_file.version + 1
    with pytest.raises(HeadhunterError, match=f"{manifest_file.name}: it has format version {version}.*Upgrade"):
        migrate_manifest(manifest_file, RUN_V1 | {"format": version})
