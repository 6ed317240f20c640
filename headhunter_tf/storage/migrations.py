"""Converts stored manifests from each format version to the next.

The values here describe released formats. They never follow a change of the current defaults.
"""

from headhunter_tf.storage.manifest import Json

# Version 1 omits the model fields that were added after a run was created. Such a run behaves as with these values.
_V1_OMITTED_FIELDS = {
    "keep_facts": 0,
    "marks": False,
    "freeze_embeddings": False,
    "general_facts": False,
    "match_words": False,
    "leading_space": False,
    "factless_loss": 0.0,
}
_V1_CONSTANTS = {
    "fact_selection": {
        "repeat_weight": 0.1,
        "length_offset": 12,
        "common_token_count": 500,
        "rarity_scale": 16,
        "min_option_match": 4,
        "max_option_match": 64,
        "option_only_gain": 16,
    },
    "similarity": {
        "relevance_scale": 20.0,
        "fact_scale": 11.0,
        "option_scale": 4.0,
        "general_relevance_scales": [5.0, 12.0],
        "general_fact_scales": [8.0, 11.0],
        "learning_rate_multiplier": 500.0,
        "late_interaction_sharpness": 20.0,
        "late_interaction_scale": 3.0,
    },
    "exact_match_scale": 5.0,
    "head": None,
}
# Version 1 dropped a checkpoint's trained head, and rewrote quotes for every SentencePiece vocabulary.
_V1_ORIGIN_DEFAULTS = {"pretrained_head": False, "keep_quotes": False}


def migrate_run_v1(run: Json) -> Json:
    """Adds `task`, `defaults`, and every value that version 1 left to the code."""
    if "reader" in run:
        body = run["reader"]["body"]
        body = _migrate_encoder_v1(body) if "family" in body else {**body, "type": "bidaf"}
        fields = {"task": "extractive_qa", "model": {**run["reader"], "body": body}, "identity": run["identity"]}
        return {**fields, "defaults": _V1_ORIGIN_DEFAULTS, "settings": run["settings"]}
    identity, settings = _V1_OMITTED_FIELDS | run["identity"], run["settings"]
    model = _V1_OMITTED_FIELDS | run["model"] | _V1_CONSTANTS
    model |= {"encoder": _migrate_encoder_v1(model["encoder"]), "cs_mode": run["cs_mode"], "dev_cs_len": run["cs_len"]}
    # Early releases recorded their default K and query as if they had been passed.
    unset_values = {"cs_len": (None, 7), "cs_mode": (None, "QAconcept-Match"), "layout": (None,), "keep_facts": (None,)}
    defaults = _V1_ORIGIN_DEFAULTS | {
        name: value
        for name, value in _select_defaults_v1(identity).items()
        if name not in unset_values or settings.get(name) in unset_values[name]
    }
    return {"task": "multiple_choice", "model": model, "identity": identity, "defaults": defaults, "settings": settings}


def migrate_search_v1(search: Json) -> Json:
    """Adds `task` and `defaults`, which include the search space."""
    identity = search["identity"]
    space = [
        f"{name}={('..' if is_range else ',').join(map(str, values))}"
        for name, (is_range, *values) in identity["search space"].items()
    ]
    if "reader" in identity:
        return {"task": "extractive_qa", "identity": identity, "defaults": {**_V1_ORIGIN_DEFAULTS, "search": space}}
    identity = _V1_OMITTED_FIELDS | identity
    defaults = {**_V1_ORIGIN_DEFAULTS, **_select_defaults_v1(identity), "search": space}
    return {"task": "multiple_choice", "identity": identity, "defaults": defaults}


def migrate_generator_v1(identity: Json) -> Json:
    return {"task": "question_generation", "identity": identity}


def _migrate_encoder_v1(encoder: Json) -> Json:
    return {**encoder, "type": "encoder", "shares_layers": encoder["family"] == "albert"}


def _select_defaults_v1(identity: Json) -> Json:
    return {name: identity[name] for name in (*_V1_OMITTED_FIELDS, "layout", "cs_mode", "cs_len")}
