"""Loads an export as TF Serving does, through a `Session`, and lists the ops that its binary lacks.

As a program it takes the export's directory and optionally a signature's name, reads the inputs as JSON, and prints
those ops and the outputs as JSON.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework import op_def_registry

from headhunter_tf.modeling.serving import to_python_values

# The tensorflow-text ops that we use, all of which the stock binary links.
_TEXT_OPS = {
    "FastWordpieceTokenizeWithOffsets",
    "NormalizeUTF8",
    "RegexSplitWithOffsets",
    "SentencepieceOp",
    "SentencepieceTokenizeOp",
}


def find_unsupported_ops(directory: str) -> list[str]:
    """Must be called before tensorflow_text is imported, while the registry holds only core ops."""
    saved = saved_model_pb2.SavedModel.FromString(Path(directory, "saved_model.pb").read_bytes())
    graph = saved.meta_graphs[0].graph_def
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    return sorted(
        {
            node.op
            for node in nodes
            if (op_def_registry.get(node.op) is None and node.op not in _TEXT_OPS)
            or "PyFunc" in node.op
            or node.op.startswith(("Xla", "_Mkl"))
            or ("_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b)
        }
    )


class SessionPredictor:
    def __init__(self, directory: str, signature_name: str = "serving_default") -> None:
        import tensorflow_text  # noqa: F401  Registers its ops.

        self._session = tf.compat.v1.Session(graph=tf.Graph())
        with self._session.graph.as_default():
            loaded = tf.compat.v1.saved_model.loader.load(self._session, ["serve"], directory)
        self._signature = loaded.signature_def[signature_name]

    def __call__(self, inputs: Mapping[str, Sequence[str]]) -> dict[str, Sequence[Any]]:
        fetches = {name: tensor.name for name, tensor in self._signature.outputs.items()}
        feeds = {self._signature.inputs[name].name: texts for name, texts in inputs.items()}
        return to_python_values(self._session.run(fetches, feeds))


if __name__ == "__main__":
    unsupported_ops = find_unsupported_ops(sys.argv[1])
    print(json.dumps({"unsupported_ops": unsupported_ops, **SessionPredictor(*sys.argv[1:])(json.load(sys.stdin))}))
