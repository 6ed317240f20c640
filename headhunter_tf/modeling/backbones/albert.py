"""ALBERT (Lan et al. 2020): BERT with factorized embeddings and one layer's weights shared by all."""

from typing import ClassVar

from msgspec.structs import replace

from headhunter_tf.modeling.backbones.base import EncoderConfig
from headhunter_tf.modeling.backbones.bert import BertBackbone
from headhunter_tf.storage.manifest import Json


class AlbertBackbone(BertBackbone):
    model_type = tensor_prefix = "albert"
    supported_values: ClassVar = {**BertBackbone.supported_values, "num_hidden_groups": (1,), "inner_group_num": (1,)}
    layer_prefix = "encoder.albert_layer_groups.0.albert_layers"
    layer_modules: ClassVar = {
        "query": ["attention.query"],
        "key_value": ["attention.key", "attention.value"],
        "attention_output": ["attention.dense"],
        "attention_norm": ["attention.LayerNorm"],
        "expand": ["ffn"],
        "contract": ["ffn_output"],
        "output_norm": ["full_layer_layer_norm"],
    }
    head_modules: ClassVar = {
        **BertBackbone.head_modules,
        "multiple_choice": {"hidden": "pooler", "output": "classifier"},
        "sequence_classification": {"hidden": "pooler", "output": "classifier"},
    }

    def convert_config(self, config: Json) -> EncoderConfig:
        return replace(super().convert_config(config), embedding_size=config["embedding_size"], shares_layers=True)

    def map_modules(self, config: EncoderConfig) -> dict[str, list[str]]:
        return super().map_modules(config) | {"projection": ["encoder.embedding_hidden_mapping_in"]}
