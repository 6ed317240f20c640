"""BERT (Devlin et al. 2019), which the other encoder families modify."""

import re
from typing import ClassVar

from headhunter_tf.modeling.backbones.base import Backbone, EncoderConfig, HeadConfig, HeadKind
from headhunter_tf.storage.manifest import Json

ACTIVATIONS = {"gelu": "gelu", "gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh", "relu": "relu"}
_HEAD_KINDS: dict[str, HeadKind] = {
    "QuestionAnswering": "question_answering",
    "MultipleChoice": "multiple_choice",
    "SequenceClassification": "sequence_classification",
}


class BertBackbone(Backbone[EncoderConfig]):
    model_type = "bert"
    tensor_prefix: ClassVar[str] = "bert"
    """The prefix of the encoder's tensors in a checkpoint with a head."""
    config_class = EncoderConfig
    supported_values: ClassVar = {
        "hidden_act": tuple(ACTIVATIONS),
        "position_embedding_type": ("absolute",),
        "is_decoder": (False,),
    }
    embedding_modules: ClassVar[dict[str, list[str]]] = {
        "words": ["embeddings.word_embeddings"],
        "positions": ["embeddings.position_embeddings"],
        "types": ["embeddings.token_type_embeddings"],
    }
    layer_prefix = "encoder.layer"
    layer_modules: ClassVar[dict[str, list[str]]] = {
        "query": ["attention.self.query"],
        "key_value": ["attention.self.key", "attention.self.value"],
        "attention_output": ["attention.output.dense"],
        "attention_norm": ["attention.output.LayerNorm"],
        "expand": ["intermediate.dense"],
        "contract": ["output.dense"],
        "output_norm": ["output.LayerNorm"],
    }
    separator_count = 1
    pooler_activation = "tanh"
    head_modules: ClassVar[dict[HeadKind, dict[str, str]]] = {
        "question_answering": {"output": "qa_outputs"},
        "multiple_choice": {"hidden": "pooler.dense", "output": "classifier"},
        "sequence_classification": {"hidden": "pooler.dense", "output": "classifier"},
    }
    """For each kind of head, the PyTorch module of each layer of `PretrainedHead`."""

    def convert_config(self, config: Json) -> EncoderConfig:
        return EncoderConfig(
            family=self.model_type,
            vocabulary_size=config["vocab_size"],
            embedding_size=config["hidden_size"],
            hidden_size=config["hidden_size"],
            intermediate_size=config["intermediate_size"],
            layer_count=config["num_hidden_layers"],
            head_count=config["num_attention_heads"],
            shares_layers=False,
            max_positions=config["max_position_embeddings"],
            position_offset=0,
            token_types=config["type_vocab_size"],
            activation=ACTIVATIONS[config["hidden_act"]],
            norm_epsilon=config.get("layer_norm_eps", 1e-12),
            dropout=config["hidden_dropout_prob"],
        )

    def normalize_tensor_name(self, name: str) -> str:
        name = name.removeprefix(f"{self.tensor_prefix}.")
        return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))

    def map_weight_names(self, config: EncoderConfig) -> dict[str, list[str]]:
        names = {
            f"encoder/{table}": [f"{module}.weight" for module in modules]
            for table, modules in self.embedding_modules.items()
        }
        return names | _map_module_weights("encoder", self.map_modules(config))

    def map_modules(self, config: EncoderConfig) -> dict[str, list[str]]:
        """Maps each dense or normalization layer of the encoder to the PyTorch modules that it is made of."""
        return {"embedding_norm": ["embeddings.LayerNorm"]} | {
            f"layer_{depth}/{layer}": [f"{self.layer_prefix}.{depth}.{module}" for module in modules]
            for depth in range(1 if config.shares_layers else config.layer_count)
            for layer, modules in self.layer_modules.items()
        }

    def convert_head_config(self, config: Json) -> HeadConfig | None:
        architecture = (config.get("architectures") or [""])[0]
        if (kind := _HEAD_KINDS.get(architecture.rpartition("For")[2])) is None:
            return None
        label_names = config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        labels = {"question_answering": ("start", "end"), "multiple_choice": ("score",)}
        return HeadConfig(
            kind=kind,
            labels=labels.get(kind, tuple(label_names[index] for index in sorted(label_names, key=int))),
            activation=self.pooler_activation if "hidden" in self.head_modules[kind] else "",
            separator_count=self.separator_count,
        )

    def map_head_weight_names(self, head: HeadConfig) -> dict[str, list[str]]:
        modules = {layer: [module] for layer, module in self.head_modules[head.kind].items()}
        return _map_module_weights("pretrained_head", modules)


def _map_module_weights(scope: str, modules_by_layer: dict[str, list[str]]) -> dict[str, list[str]]:
    """Expands a mapping from our dense and normalization layers in `scope` to a mapping from their weights."""
    names = {}
    for layer, modules in modules_by_layer.items():
        multiplier = "scale" if layer.endswith("norm") else "kernel"
        names[f"{scope}/{layer}/{multiplier}"] = [f"{module}.weight" for module in modules]
        names[f"{scope}/{layer}/bias"] = [f"{module}.bias" for module in modules]
    return names
