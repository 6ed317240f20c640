"""MPNet (Song et al. 2020): RoBERTa's embeddings without token types, and T5's relative position bias."""

from typing import ClassVar

from msgspec.structs import replace

from headhunter_tf.modeling.backbones.base import EncoderConfig, PositionBiasConfig
from headhunter_tf.modeling.backbones.roberta import RobertaBackbone
from headhunter_tf.storage.manifest import Json

# transformers uses these values whatever config.json says.
_BUCKET_COUNT, _MAX_DISTANCE, _PAD_ID = 32, 128, 1


class MpnetBackbone(RobertaBackbone):
    model_type = tensor_prefix = "mpnet"
    supported_values: ClassVar = {
        **RobertaBackbone.supported_values,
        "relative_attention_num_buckets": (_BUCKET_COUNT,),
    }
    needs_leading_space = False
    embedding_modules: ClassVar = {
        **RobertaBackbone.embedding_modules,
        "types": [],
        "position_bias": ["encoder.relative_attention_bias"],
    }
    layer_modules: ClassVar = {
        **RobertaBackbone.layer_modules,
        "query": ["attention.attn.q"],
        "key_value": ["attention.attn.k", "attention.attn.v"],
        "attention_output": ["attention.attn.o"],
        "attention_norm": ["attention.LayerNorm"],
    }

    def convert_config(self, config: Json) -> EncoderConfig:
        encoder = super().convert_config(config | {"type_vocab_size": 1, "pad_token_id": _PAD_ID})
        return replace(encoder, position_bias=PositionBiasConfig(_BUCKET_COUNT, _MAX_DISTANCE, encoder.head_count))
