"""DistilBERT (Sanh et al. 2019): BERT without token types, and with other names for its settings and tensors."""

from typing import ClassVar

from headhunter_tf.modeling.backbones.base import EncoderConfig
from headhunter_tf.modeling.backbones.bert import ACTIVATIONS, BertBackbone
from headhunter_tf.storage.manifest import Json

_CONFIG_KEYS = {
    "hidden_size": "dim",
    "intermediate_size": "hidden_dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "hidden_act": "activation",
    "hidden_dropout_prob": "dropout",
}


class DistilBertBackbone(BertBackbone):
    model_type = tensor_prefix = "distilbert"
    supported_values: ClassVar = {"activation": tuple(ACTIVATIONS)}
    embedding_modules: ClassVar = {**BertBackbone.embedding_modules, "types": []}
    layer_prefix = "transformer.layer"
    layer_modules: ClassVar = {
        "query": ["attention.q_lin"],
        "key_value": ["attention.k_lin", "attention.v_lin"],
        "attention_output": ["attention.out_lin"],
        "attention_norm": ["sa_layer_norm"],
        "expand": ["ffn.lin1"],
        "contract": ["ffn.lin2"],
        "output_norm": ["output_layer_norm"],
    }
    pooler_activation = "relu"
    head_modules: ClassVar = {
        **BertBackbone.head_modules,
        "multiple_choice": {"hidden": "pre_classifier", "output": "classifier"},
        "sequence_classification": {"hidden": "pre_classifier", "output": "classifier"},
    }

    def convert_config(self, config: Json) -> EncoderConfig:
        renamed = {bert_key: config[key] for bert_key, key in _CONFIG_KEYS.items()}
        return super().convert_config(config | renamed | {"type_vocab_size": 1, "layer_norm_eps": 1e-12})
