"""The fields of TF Serving's Predict messages that a client needs.

The official classes import all of TensorFlow. These use the same field numbers, so they are wire-compatible.
Enums are declared as integers and maps as lists of entries.
"""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

DT_FLOAT, DT_INT32, DT_STRING = 1, 3, 7

# A field is (number, type); a type in brackets is repeated.
_MESSAGES: dict[str, dict[str, tuple[int, str]]] = {
    "Dim": {"size": (1, "int64")},
    "Shape": {"dim": (2, "[Dim]")},
    "Tensor": {
        "dtype": (1, "int32"),
        "tensor_shape": (2, "Shape"),
        "tensor_content": (4, "bytes"),
        "float_val": (5, "[float]"),
        "int_val": (7, "[int32]"),
        "string_val": (8, "[bytes]"),
    },
    "Entry": {"key": (1, "string"), "value": (2, "Tensor")},
    "ModelSpec": {"name": (1, "string"), "signature_name": (3, "string")},
    "PredictRequest": {"model_spec": (1, "ModelSpec"), "inputs": (2, "[Entry]")},
    "PredictResponse": {"outputs": (1, "[Entry]")},
}


def _build_message_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="headhunter_predict.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, declaration) in fields.items():
            type_name = declaration.strip("[]")
            label = "LABEL_OPTIONAL" if type_name == declaration else "LABEL_REPEATED"
            type_field = {"type_name": type_name} if type_name in _MESSAGES else {"type": f"TYPE_{type_name.upper()}"}
            message.field.add(name=name, number=number, label=label, **type_field)
    return message_factory.GetMessages([file])


_CLASSES = _build_message_classes()
PredictRequest = _CLASSES["PredictRequest"]
PredictResponse = _CLASSES["PredictResponse"]
