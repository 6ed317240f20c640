"""Writes a SavedModel for TF Serving, verifies it, and publishes it as the next version."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from headhunter_tf import runtime
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.exporting.publishing import publish_version
from headhunter_tf.modeling.serving import ServingModule
from headhunter_tf.storage.manifest import ManifestFile

_MANIFEST = ManifestFile("assets.extra/headhunter.json")
_DEFAULT_SIGNATURE = "serving_default"
_TOLERANCES = {"float32": 1e-4, "bfloat16": 5e-2}


def export_saved_model(
    module: ServingModule, export_directory: str, precision: str, retrieval_modules: Mapping[str, ServingModule]
) -> str:
    """Returns the new version's directory. Nothing is published unless verification passes.

    `module` becomes the default signature, and each of `retrieval_modules` the signature that its key names.
    """
    modules = {_DEFAULT_SIGNATURE: module, **retrieval_modules}
    # Tracks the variables rather than the Keras layers, each of which would be traced again.
    root = tf.Module()
    root.weights = [variable for each in modules.values() for variable in each.model.weights]
    root.tokenizers = [each.tokenizer for each in modules.values()]
    signatures = {name: each.graph_function.get_concrete_function() for name, each in modules.items()}
    with tempfile.TemporaryDirectory() as staging_directory:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(root, staging_directory, signatures, options)
        _MANIFEST.write(staging_directory, {"precision": precision, **module.export_metadata})
        _write_warmup_requests(os.path.join(staging_directory, "assets.extra", "tf_serving_warmup_requests"), modules)
        verify_export(staging_directory, module, _TOLERANCES[precision])
        for name, each in retrieval_modules.items():
            verify_export(staging_directory, each, _TOLERANCES["float32"], name)
        return publish_version(Path(staging_directory), export_directory)


def _write_warmup_requests(path: str, modules: Mapping[str, ServingModule]) -> None:
    with tf.io.TFRecordWriter(path) as writer:
        for (signature_name, module), repeat_count in itertools.product(modules.items(), (1, 16)):
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = signature_name
            for name, texts in module.example_inputs.items():
                log.predict_log.request.inputs[name].CopyFrom(tf.make_tensor_proto(texts * repeat_count))
            writer.write(log.SerializeToString())


def verify_export(
    directory: str, module: ServingModule, tolerance: float, signature_name: str = _DEFAULT_SIGNATURE
) -> None:
    """Loads the export in a new process, and compares its outputs with those of `module`."""
    process = subprocess.run(
        [sys.executable, "-m", "headhunter_tf.exporting.session", directory, signature_name],
        input=json.dumps(module.example_inputs),
        # On the CPU: this process may hold all GPU memory, and TensorFloat-32 is less precise than the tolerance.
        env=os.environ | runtime.LEGACY_KERAS_ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        check=False,
    )
    if process.returncode:
        raise HeadhunterError(f"the export did not load in a new process: {process.stderr[-2000:]}")
    actual = json.loads(process.stdout)
    if actual["unsupported_ops"]:
        raise HeadhunterError(f"the export has ops that TF Serving lacks: {', '.join(actual['unsupported_ops'])}")
    with tf.device("CPU"):
        expected = module.compute_outputs(**{name: tf.constant(texts) for name, texts in module.example_inputs.items()})
    # Only floats are compared, because rounding can change an argmax between nearly equal scores.
    for name in (name for name, tensor in expected.items() if tensor.dtype.is_floating):
        difference = np.abs(expected[name].numpy() - actual[name]).max()
        if not difference <= tolerance:
            raise HeadhunterError(f"the export's {name} differ from the trained model's by {difference:.2g}")
