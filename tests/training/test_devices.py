import pytest
import tensorflow as tf

from headhunter_tf import HeadhunterError
from headhunter_tf.config.training import HardwareSettings
from headhunter_tf.training.devices import Devices, find_devices


@pytest.mark.parametrize(
    ("device_type", "xla", "expected"),
    [("CPU", False, (6, 1, 4, False)), ("CPU", True, (2, 1, 12, True)), ("GPU", False, (2, 1, 12, False))],
)
def test_only_dynamic_cpu_batches_are_split(device_type, xla, expected):
    devices, hardware = Devices(tf.distribute.get_strategy(), device_type), HardwareSettings(xla=xla)
    assert devices.create_microbatch_spec(hardware, batch_size=12, batch_count=2, cpu_examples=4.9) == expected


@pytest.mark.parametrize("tpu_name", ["local", ""])
def test_missing_tpu_raises_with_installation_hint(monkeypatch, tpu_name):
    def fail_to_resolve(tpu):
        raise ValueError("Please provide a TPU Name to connect to.")

    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", fail_to_resolve)
    with pytest.raises(HeadhunterError, match="install tensorflow-tpu"):
        find_devices(tpu_name)


def test_tpu_is_initialized_before_strategy_and_uses_bfloat16(monkeypatch):
    calls = []
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", lambda tpu: f"resolver of {tpu}")
    monkeypatch.setattr(tf.config, "experimental_connect_to_cluster", lambda resolver: calls.append(resolver))
    monkeypatch.setattr(tf.tpu.experimental, "initialize_tpu_system", lambda resolver: calls.append("initialize"))
    monkeypatch.setattr(tf.distribute, "TPUStrategy", lambda resolver, **_: calls.append("strategy"))
    devices = find_devices("node-1")
    assert calls == ["resolver of node-1", "initialize", "strategy"]
    assert devices.get_precision_policy(HardwareSettings(fp16=True)) == "mixed_bfloat16"
