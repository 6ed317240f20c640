"""Writes a tiny random checkpoint of each family, with the outputs that PyTorch computes with it.

    python tests/checkpoints/make.py bert roberta albert distilbert xlm-roberta mpnet modernbert t5

Run it only to change them; it needs PyTorch, which the tests do not.
"""

import json
import string
import sys
from pathlib import Path

import safetensors.torch
import tokenizers
import torch
import transformers

DIRECTORY = Path(__file__).parent
FACTS = (DIRECTORY.parents[1] / "headhunter_tf/data/sample/facts.txt").read_text().splitlines()
TEXT = [*FACTS, *["Which one is red, green or blue? Where? Café straße 你好"] * 50]
SHAPE = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 3, "num_attention_heads": 4}


def create_modernbert_tokenizer():
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    backend.normalizer = tokenizers.normalizers.NFC()
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    special_tokens = {f"{name}_token": f"[{name.upper()}]" for name in ("unk", "pad", "cls", "sep")}
    return transformers.TokenizersBackend(tokenizer_object=backend, **special_tokens)


FAMILIES = {
    "bert": (transformers.BertTokenizer, transformers.BertConfig, {"max_position_embeddings": 128}),
    "roberta": (
        transformers.RobertaTokenizer,
        transformers.RobertaConfig,
        {"max_position_embeddings": 130, "type_vocab_size": 1, "layer_norm_eps": 1e-5},
    ),
    "albert": (
        transformers.AlbertTokenizer,
        transformers.AlbertConfig,
        {"max_position_embeddings": 128, "embedding_size": 16},
    ),
    "distilbert": (
        transformers.DistilBertTokenizer,
        transformers.DistilBertConfig,
        {"max_position_embeddings": 128, "hidden_dim": 48},
    ),
    "xlm-roberta": (
        transformers.XLMRobertaTokenizer,
        transformers.XLMRobertaConfig,
        {"max_position_embeddings": 130, "type_vocab_size": 1, "layer_norm_eps": 1e-5},
    ),
    "mpnet": (transformers.MPNetTokenizer, transformers.MPNetConfig, {"max_position_embeddings": 142}),
    "modernbert": (
        create_modernbert_tokenizer,
        transformers.ModernBertConfig,
        {"max_position_embeddings": 128, "local_attention": 6, "classifier_pooling": "mean", "pad_token_id": 1}
        | dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"]),
    ),
}
HEADS = {"QuestionAnswering": {}, "MultipleChoice": {}, "SequenceClassification": {"num_labels": 3}}


def perturb_vectors(model):
    """Biases and norms start as zeros and ones, which would hide a tensor assigned to the wrong weight."""
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter += 0.1 * torch.randn_like(parameter)


def save_checkpoint(family, model, tokenizer, expected):
    model.save_pretrained(DIRECTORY / family)
    tokenizer.save_pretrained(DIRECTORY / family)
    vocabulary = DIRECTORY / family / "tokenizer.json"
    vocabulary.write_text(json.dumps(json.loads(vocabulary.read_text())) + "\n")
    safetensors.torch.save_file(expected, DIRECTORY / family / "expected.safetensors")


def write_encoder(family):
    tokenizer_class, config_class, family_options = FAMILIES[family]
    tokenizer = tokenizer_class().train_new_from_iterator(TEXT, 600)
    if family == "modernbert":
        tokenizer.add_tokens(["  ", "    ", "   ", "|||IP_ADDRESS|||", "[unused0]"])
    config = config_class(vocab_size=len(tokenizer), initializer_range=0.1, **SHAPE, **family_options)
    model = transformers.AutoModelForMaskedLM.from_config(config).eval()
    perturb_vectors(model)
    length = 140 if family == "mpnet" else 11  # Longer than the largest relative position bucket.
    ids = torch.randint(5, len(tokenizer), (2, length))
    types = (torch.arange(length) > 5).long().expand(2, -1) * (getattr(config, "type_vocab_size", 1) - 1)
    hidden = model.base_model(input_ids=ids, token_type_ids=types).last_hidden_state
    save_checkpoint(family, model, tokenizer, {"ids": ids.int(), "types": types.int().contiguous(), "hidden": hidden})


def write_heads(family):
    """Stores only what each head adds to the encoder, since `tests.support.write_head_checkpoint` combines the two."""
    inputs, tensors = safetensors.torch.load_file(DIRECTORY / family / "expected.safetensors"), {}
    encoder_tensors = safetensors.torch.load_file(DIRECTORY / family / "model.safetensors")
    for head, options in HEADS.items():
        model = getattr(transformers, f"AutoModelFor{head}").from_pretrained(DIRECTORY / family, **options).eval()
        for name, parameter in model.named_parameters():
            if name not in encoder_tensors:
                tensors[f"{head}/{name}"] = parameter.normal_(0, 0.3)
        shape = (1, 2, -1) if head == "MultipleChoice" else (2, -1)
        ids, types = (inputs[name].long().view(shape) for name in ("ids", "types"))
        outputs = model(input_ids=ids, token_type_ids=types, attention_mask=torch.ones_like(ids))
        logits = torch.stack(outputs[:2], dim=2) if head == "QuestionAnswering" else outputs.logits
        tensors[head] = logits.view(-1, 1) if head == "MultipleChoice" else logits.flatten(end_dim=-2)
    safetensors.torch.save_file(tensors, DIRECTORY / family / "heads.safetensors")


def write_t5(family):
    tokenizer = transformers.T5Tokenizer(extra_ids=0).train_new_from_iterator([*TEXT, string.printable], 600)
    shape = {"d_model": 16, "d_ff": 24, "d_kv": 6, "num_heads": 3, "num_layers": 3, "num_decoder_layers": 2}
    config = transformers.T5Config(
        vocab_size=len(tokenizer), feed_forward_proj="gated-gelu", tie_word_embeddings=False, **shape
    )
    model = transformers.T5ForConditionalGeneration(config).eval()
    model.lm_head.weight = torch.nn.Parameter(0.3 * torch.randn_like(model.shared.weight))
    perturb_vectors(model)
    # The inputs are longer than the largest relative position bucket.
    ids, decoder_ids = torch.randint(3, len(tokenizer), (2, 150)), torch.randint(3, len(tokenizer), (2, 4))
    logits = model(input_ids=ids, decoder_input_ids=decoder_ids).logits
    save_checkpoint(family, model, tokenizer, {"ids": ids.int(), "decoder_ids": decoder_ids.int(), "logits": logits})


for family in sys.argv[1:]:
    torch.manual_seed(0)
    with torch.no_grad():
        (write_t5 if family == "t5" else write_encoder)(family)
        if family != "t5":
            write_heads(family)
