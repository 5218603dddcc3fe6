"""The stored format's version, and the one home of what older formats need.

Keras stores weights by attribute name and layer order, and a class by its name, so those
are part of the format. A config that lacks a setting was written before the setting
existed. It gets the value that was built in then, so a constructor's default is free to
be the best one.

A model's config says its version, and goes through each later migration in turn. A
layer's config has no version, since the layer may stand in any Keras model, so
`upgraded_layer` goes by the keys that it has.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any

FORMAT_VERSION = 6
Config = dict[str, Any]


def _to_format_2(config: Config, class_names: Collection[str]) -> Config:
    """Adds the notes of training data and the temperature, and places LCF's tagger."""
    missing: Config = {"training_data": (), "temperature": 1.0}
    if "LCFClassifier" in class_names:
        # The tagger's weights, and Adam's state for them, lay among those of the heads.
        missing |= {"tagger_in_heads": True, "tagging_weight": 10.0}
    return missing | config


def _to_format_3(config: Config, class_names: Collection[str]) -> Config:
    """Keeps the published formulas, which were the only ones of two baselines."""
    if "AENClassifier" in class_names:
        return {"scoring": "additive"} | config
    if "LCFClassifier" in class_names:
        return {"pooling": "first"} | config
    return config


def _to_format_4(config: Config, class_names: Collection[str]) -> Config:
    """Names an ensemble's first member as the only one that lends its base."""
    if "Ensemble" in class_names:
        return {"base_owners": [0] * len(config["members"])} | config
    return config


def _to_format_5(config: Config, class_names: Collection[str]) -> Config:
    """Renames the optimizer's changes, and keeps the older rule for emoji."""
    config = _with_emoji_as_symbols(config)
    changes = config.pop("recipe_changes", {})
    return {"optimizer_changes": changes, "quantized": ()} | config


def _to_format_6(config: Config, class_names: Collection[str]) -> Config:
    """Renames the finder's setting `insists` to `force_best_opinion`."""
    if "BackboneArchitecture" in class_names:
        return _renamed(config, "insists", "force_best_opinion")
    return config


# By the version that each one leads to.
_MIGRATIONS: dict[int, Callable[[Config, Collection[str]], Config]] = {
    2: _to_format_2,
    3: _to_format_3,
    4: _to_format_4,
    5: _to_format_5,
    6: _to_format_6,
}
# What a layer did before it had these settings.
_FORMER_LAYER_SETTINGS: dict[str, Config] = {
    "LCFHeads": {"has_tagger": True, "pooling": "first"},
    "MultiHeadAdditiveAttention": {"scoring": "additive"},
}


def upgraded(model_class: type, config: Mapping[str, Any]) -> Config:
    """Returns a model's config as this release would have written it."""
    config = dict(config)
    stored_version = config.pop("format_version", 1)
    check_version(stored_version)
    class_names = _class_names(model_class)
    for version in range(stored_version + 1, FORMAT_VERSION + 1):
        config = _MIGRATIONS[version](config, class_names)
    return config


def upgraded_layer(layer_class: type, config: Mapping[str, Any]) -> Config:
    """Returns a layer's config as this release would have written it."""
    config = dict(config)
    for name in _class_names(layer_class):
        config = _FORMER_LAYER_SETTINGS.get(name, {}) | config
        if name == "OpinionFinder":
            config = _renamed(config, "insists", "force_best_opinion")
    return config


def upgraded_export(description: Config) -> Config:
    """Fills in an export's model.json, which before format 5 listed no fields."""
    labelled = {"start": "offset", "end": "offset", "label": "choice"}
    answer = labelled | {"truncated": "flag", "probabilities": "by choice"}
    answer |= {"inside_word": "flag", "found": "flag"}
    fields = {"serving_default": answer}
    if "max_findings" in description:
        fields["analyze"] = labelled | {"confidence": "number", "opinions": "spans"}
    return {"fields": fields} | description


def split_compile_config(config: Mapping[str, Any]) -> tuple[Config, bool]:
    """Returns the arguments of `compile`, and whether the optimizer had been built."""
    config = dict(config)
    optimizer = config.get("optimizer")
    is_built = isinstance(optimizer, dict) and optimizer.get("is_built", False)
    is_built = config.pop("optimizer_built", is_built)  # Where it stood before format 5.
    return config, is_built


def check_version(version: int) -> None:
    """Refuses a format that is newer than this release's."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model is stored in format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade keras_cabsa."
        )


def _class_names(stored_class: type) -> list[str]:
    return [base.__name__ for base in stored_class.__mro__]


def _renamed(config: Config, old: str, new: str) -> Config:
    return {new if key == old else key: value for key, value in config.items()}


def _with_emoji_as_symbols(config: Config) -> Config:
    """Turns `splits_emoji` off in the tokenizer, wherever a model's config holds it.

    That keeps the words which the model's PosCE table and finder were trained on.
    """
    config = dict(config)
    if config.get("class_name") in ("WordPieceTokenizer", "BytePairTokenizer"):
        config["config"] = {"splits_emoji": False} | config["config"]
        return config
    for key in ("preprocessor", "config", "tokenizer"):
        if isinstance(config.get(key), dict):
            config[key] = _with_emoji_as_symbols(config[key])
    return config
