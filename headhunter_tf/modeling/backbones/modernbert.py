"""ModernBERT (Warner et al. 2024): rotary positions, alternating local attention, pre-norm, GeGLU and no biases."""

from typing import ClassVar, get_args

from msgspec.structs import replace

from headhunter_tf.modeling.backbones.base import EncoderConfig, HeadConfig, HeadKind, RotaryLayerConfig
from headhunter_tf.modeling.backbones.bert import ACTIVATIONS, BertBackbone
from headhunter_tf.storage.manifest import Json

_GLOBAL, _LOCAL = "full_attention", "sliding_attention"


class ModernBertBackbone(BertBackbone):
    model_type, tensor_prefix = "modernbert", "model"
    supported_values: ClassVar = {
        **dict.fromkeys(["hidden_activation", "classifier_activation"], tuple(ACTIVATIONS)),
        **dict.fromkeys(["norm_bias", "attention_bias", "mlp_bias", "is_causal"], (False,)),
        "classifier_pooling": ("cls", "mean"),
        "rope_scaling": (None,),
    }
    needs_leading_space = True
    embedding_modules: ClassVar = {"words": ["embeddings.tok_embeddings"], "types": []}
    layer_prefix = "layers"
    layer_modules: ClassVar = {
        "attention_norm": ["attn_norm"],
        "query_key_value": ["attn.Wqkv"],
        "attention_output": ["attn.Wo"],
        "feed_forward_norm": ["mlp_norm"],
        "expand": ["mlp.Wi"],
        "contract": ["mlp.Wo"],
    }
    head_modules: ClassVar = {
        kind: {"hidden": "head.dense", "norm": "head.norm", "output": "classifier"} for kind in get_args(HeadKind)
    }

    def convert_config(self, config: Json) -> EncoderConfig:
        renamed = {
            "type_vocab_size": 1,
            "hidden_act": config.get("hidden_activation", "gelu"),
            "layer_norm_eps": config.get("norm_eps", 1e-5),
            "hidden_dropout_prob": float(config.get("mlp_dropout", 0)),
        }
        return replace(super().convert_config(config | renamed), rotary_layers=_convert_layer_configs(config))

    def map_modules(self, config: EncoderConfig) -> dict[str, list[str]]:
        modules = super().map_modules(config) | {"embedding_norm": ["embeddings.norm"], "output_norm": ["final_norm"]}
        del modules["layer_0/attention_norm"]
        return modules

    def map_weight_names(self, config: EncoderConfig) -> dict[str, list[str]]:
        return {name: each for name, each in super().map_weight_names(config).items() if not name.endswith("/bias")}

    def convert_head_config(self, config: Json) -> HeadConfig | None:
        if (head := super().convert_head_config(config)) is None:
            return None
        return replace(
            head,
            activation=ACTIVATIONS[config.get("classifier_activation", "gelu")],
            has_hidden_bias=config.get("classifier_bias", False),
            norm_epsilon=config.get("norm_eps", 1e-5),
            mean_pooling=config.get("classifier_pooling") == "mean",
        )

    def map_head_weight_names(self, head: HeadConfig) -> dict[str, list[str]]:
        names = super().map_head_weight_names(head)
        del names["pretrained_head/norm/bias"]
        if not head.has_hidden_bias:
            del names["pretrained_head/hidden/bias"]
        return names


def _convert_layer_configs(config: Json) -> tuple[RotaryLayerConfig, ...]:
    """transformers 5 writes `layer_types` and `rope_parameters`; the other keys are those of transformers 4."""
    interval = config.get("global_attn_every_n_layers", 3)
    default_types = [_LOCAL if depth % interval else _GLOBAL for depth in range(config["num_hidden_layers"])]
    bases = {_GLOBAL: config.get("global_rope_theta", 160_000), _LOCAL: config.get("local_rope_theta", 10_000)}
    for layer_type, parameters in (config.get("rope_parameters") or {}).items():
        if (rope_type := parameters.get("rope_type", "default")) != "default":
            raise ValueError(f"its rope_type, {rope_type!r}, is not supported")
        bases[layer_type] = parameters["rope_theta"]
    max_distances = {_GLOBAL: None, _LOCAL: config.get("local_attention", 128) // 2}
    return tuple(
        RotaryLayerConfig(float(bases[layer_type] or bases[_GLOBAL]), max_distances[layer_type])
        for layer_type in config.get("layer_types") or default_types
    )
