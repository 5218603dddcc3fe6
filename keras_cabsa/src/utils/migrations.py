"""The stored format's version, and the one home of what older formats need.

Keras stores weights by attribute name and layer order, and a class by its name, so those
are part of the format. A config that lacks a setting was written before the setting
existed. It gets the value that was built in then, so a constructor's default is free to
be the best one.
"""

from collections.abc import Mapping
from typing import Any

FORMAT_VERSION = 5
Config = dict[str, Any]


def _before_2(config: Config) -> Mapping[str, Config]:
    return {
        "AspectClassifier": {"training_data": (), "temperature": 1.0},
        # The tagger's weights, and Adam's state for them, lay among those of the heads.
        "LCFClassifier": {"tagger_in_heads": True, "tagging_weight": 10.0},
        "LCFHeads": {"has_tagger": True},
    }


def _before_3(config: Config) -> Mapping[str, Config]:
    """The two baselines had their published formulas."""
    return {
        "AENClassifier": {"scoring": "additive"},
        "MultiHeadAdditiveAttention": {"scoring": "additive"},
        "LCFClassifier": {"pooling": "first"},
        "LCFHeads": {"pooling": "first"},
    }


def _before_4(config: Config) -> Mapping[str, Config]:
    """Only an ensemble's first member lent its base."""
    return {"Ensemble": {"base_owners": [0] * len(config.get("members", ()))}}


def _before_5(config: Config) -> Mapping[str, Config]:
    changes = config.pop("recipe_changes", {})
    if "quantized" not in config:
        config |= _with_emoji_as_symbols(config)
    return {"AspectClassifier": {"optimizer_changes": changes, "quantized": ()}}


def _with_emoji_as_symbols(config: Config) -> Config:
    """Keeps the words that a model's PosCE table and finder were trained on."""
    if config.get("class_name") in ("WordPieceTokenizer", "BytePairTokenizer"):
        return config | {"config": {"splits_emoji": False} | config["config"]}
    inner = (x for x in ("preprocessor", "config", "tokenizer") if config.get(x))
    return config | {
        x: _with_emoji_as_symbols(config[x]) for x in inner if isinstance(config[x], dict)
    }


def upgraded(kind: type, config: Mapping[str, Any]) -> Config:
    """Returns the config of a model or a layer as this release would have written it."""
    config = dict(config)
    check_version(config.pop("format_version", FORMAT_VERSION))
    for migration in (_before_2, _before_3, _before_4, _before_5):
        older_values = migration(config)
        for base in kind.__mro__:
            config = older_values.get(base.__name__, {}) | config
    return config


def split_compile_config(config: Mapping[str, Any]) -> tuple[Config, bool]:
    """Returns the arguments of `compile`, and whether the optimizer had been built."""
    config = dict(config)
    optimizer = config.get("optimizer")
    is_built = isinstance(optimizer, dict) and optimizer.get("is_built", False)
    is_built = config.pop("optimizer_built", is_built)  # Where it stood before format 5.
    return config, is_built


def check_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model is stored in format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade keras_cabsa."
        )


def upgraded_export(description: Config) -> Config:
    """Fills in an export's model.json, which before format 5 listed no fields."""
    labelled = {"start": "offset", "end": "offset", "label": "choice"}
    answer = labelled | {"truncated": "flag", "probabilities": "by choice"}
    answer |= {"inside_word": "flag", "found": "flag"}
    fields = {"serving_default": answer}
    if "max_findings" in description:
        fields["analyze"] = labelled | {"confidence": "number", "opinions": "spans"}
    return {"fields": fields} | description
