"""T5 version 1.1 (Raffel et al. 2020), which FLAN-T5 uses: gated GELU, and an output matrix of its own."""

from typing import ClassVar

import msgspec
from msgspec import field

from headhunter_tf.modeling.backbones.base import Backbone
from headhunter_tf.storage import paths
from headhunter_tf.storage.manifest import Json
from headhunter_tf.tokenization.vocabulary import Vocabulary, convert_tokenizer_json

_PAD_ID, _EOS_ID, _UNKNOWN_ID = range(3)


class T5Config(msgspec.Struct, frozen=True, kw_only=True, tag="t5"):
    vocabulary_size: int = field(name="vocabulary_size")
    hidden_size: int = field(name="hidden_size")
    intermediate_size: int = field(name="intermediate_size")
    encoder_layer_count: int = field(name="encoder_layers")
    decoder_layer_count: int = field(name="decoder_layers")
    head_count: int = field(name="heads")
    head_size: int = field(name="head_size")
    bucket_count: int = field(name="buckets")
    max_distance: int = field(name="max_distance")
    """Larger relative distances share the last position bucket."""
    norm_epsilon: float = field(name="norm_epsilon")


class T5Backbone(Backbone[T5Config]):
    model_type = "t5"
    config_class = T5Config
    supported_values: ClassVar = {"feed_forward_proj": ("gated-gelu",), "scale_decoder_outputs": (False,)}

    def convert_config(self, config: Json) -> T5Config:
        return T5Config(
            vocabulary_size=config["vocab_size"],
            hidden_size=config["d_model"],
            intermediate_size=config["d_ff"],
            encoder_layer_count=config["num_layers"],
            decoder_layer_count=config["num_decoder_layers"],
            head_count=config["num_heads"],
            head_size=config["d_kv"],
            bucket_count=config["relative_attention_num_buckets"],
            max_distance=config.get("relative_attention_max_distance", 128),
            norm_epsilon=config["layer_norm_epsilon"],
        )

    def read_vocabulary(self, directory: str) -> Vocabulary:
        """`cls_id` is the decoder's start token, and `sep_id` ends a sequence. It avoids importing transformers."""
        spec = paths.read_json(paths.join(directory, "tokenizer.json"))
        special_ids = [token["id"] for token in spec["added_tokens"] if token["special"]]
        return convert_tokenizer_json(spec, directory, special_ids, _PAD_ID, _EOS_ID, _UNKNOWN_ID)

    def map_weight_names(self, config: T5Config) -> dict[str, list[str]]:
        names = {"t5/words": ["shared"], "t5/output_table": ["lm_head"]}
        for stack, layer_count, attentions in [
            ("encoder", config.encoder_layer_count, {"self_attention": "SelfAttention"}),
            (
                "decoder",
                config.decoder_layer_count,
                {"self_attention": "SelfAttention", "cross_attention": "EncDecAttention"},
            ),
        ]:
            names[f"t5/{stack}/position_bias"] = [f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"]
            names[f"t5/{stack}/norm/scale"] = [f"{stack}.final_layer_norm"]
            for depth in range(layer_count):
                layer, block = f"t5/{stack}/layer_{depth}", f"{stack}.block.{depth}.layer"
                for index, sublayer in enumerate([*attentions, "feed_forward"]):
                    names[f"{layer}/{sublayer}/norm/scale"] = [f"{block}.{index}.layer_norm"]
                    kernels = {"query": ["q"], "key_value": ["k", "v"], "output": ["o"]}
                    if sublayer == "feed_forward":
                        kernels = {"gate": ["wi_0"], "input": ["wi_1"], "output": ["wo"]}
                    module = f"{block}.{index}.{attentions.get(sublayer, 'DenseReluDense')}"
                    for kernel, sources in kernels.items():
                        names[f"{layer}/{sublayer}/{kernel}/kernel"] = [f"{module}.{source}" for source in sources]
        return {name: [f"{module}.weight" for module in modules] for name, modules in names.items()}
