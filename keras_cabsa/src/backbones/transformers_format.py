"""Reads and writes a checkpoint as `transformers` does: `config.json` and safetensors.

KerasHub 0.32 has converters for most of these families, but they do not all give the
outputs of `transformers`, which our manual promises. Its BERT always uses the approximate
GELU, and its RoBERTa converter never reads the row of the token type. We also need to
read a checkpoint's weights without building a model, to compare a preset with its base,
and to write them back after `adapt_backbone`.
"""

import functools
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors.numpy

from keras_cabsa.src.backbones import families
from keras_cabsa.src.backbones.block import block_parts, matrix_shape
from keras_cabsa.src.backbones.origin import ACTIVATIONS, Origin
from keras_cabsa.src.backbones.sources import Source
from keras_cabsa.src.backbones.vocabularies import TOKENIZER_FILES, read_tokenizer
from keras_cabsa.src.data.preprocessing.tokenizers import Tokenizer
from keras_cabsa.src.utils.backends import blank_matrices
from keras_cabsa.src.utils.graphs import sublayers

_POSITIONS = "embeddings.position_embeddings.weight"
_SEGMENTS = "embeddings.token_type_embeddings.weight"
# For the name of each KerasHub layer outside the blocks, its name in BERT's checkpoints.
_OTHER_PARTS = {
    "token_embedding": "embeddings.word_embeddings",
    "position_embedding": "embeddings.position_embeddings",
    "segment_embedding": "embeddings.token_type_embeddings",
    "embeddings_layer_norm": "embeddings.LayerNorm",
    "pooled_dense": "pooler.dense",
}
_CONFIG_DEFAULTS = {
    "layer_norm_eps": 1e-12,
    "max_position_embeddings": 512,
    "pad_token_id": 1,
}
# Any other value of these changes the arithmetic in a way that no family of ours has.
_REQUIRED_CONFIG = {
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "quantization_config": None,
    "auto_map": None,
}


def head_names(family: families.Family) -> dict[str, str]:
    """Returns the stored name of each weight of KerasHub's `MaskedLMHead`."""
    dense, norm, output = family.masked_word_head
    return {
        "kernel": f"{dense}.weight",
        "bias": f"{dense}.bias",
        "gamma": f"{norm}.weight",
        "beta": f"{norm}.bias",
        "output_bias": f"{output}.bias",
    }


class TransformersCheckpoint:
    """Reads a checkpoint. It checks the config at once, and fetches weights when used."""

    def __init__(self, source: Source, config: Mapping[str, Any]) -> None:
        if "model_type" not in config:
            raise ValueError("its config.json names no model_type")
        self.source = source
        self.family = families.family_of_checkpoint(config["model_type"])
        config = {**_CONFIG_DEFAULTS, **self.family.config_defaults, **config}
        _check_config(config, self.family)
        keys = self.family.config_keys
        # The arguments of the KerasHub class.
        self._settings = {
            name: config[key] for name, key in keys.items() if key in config
        }
        activation = self._settings.pop("activation", "gelu")
        if activation not in ACTIVATIONS:
            raise ValueError(
                f"its {keys['activation']} is {activation!r}, and the supported ones are "
                f"{', '.join(ACTIVATIONS)}"
            )
        self._origin = Origin(
            source.name, activation, config["layer_norm_eps"], source.commit or None
        )
        self._unused_positions = 0
        if self.family.positions_follow_padding:
            self._unused_positions = config["pad_token_id"] + 1
        positions = config["max_position_embeddings"] - self._unused_positions
        self._settings["max_sequence_length"] = positions

    def tokenizer(self) -> Tokenizer:
        """Returns our tokenizer, with the checkpoint's vocabulary and rules."""
        return read_tokenizer(self.source)

    def backbone(self) -> keras.Model:
        """Returns the KerasHub backbone with the checkpoint's weights and arithmetic."""
        self._files()  # A missing file is reported before the seconds of building.
        import keras_hub

        kind = getattr(keras_hub.models, self.family.backbone_class)
        with blank_matrices():
            backbone = kind(**self._settings)
        for weight, array in zip(backbone.weights, self.arrays(backbone), strict=True):
            weight.assign(array)
        return self._origin.apply_to(backbone)

    def arrays(self, backbone: keras.Model) -> Iterator[np.ndarray]:
        """Yields the stored value of each of `backbone.weights`."""
        if backbone.num_layers != self._settings.get("num_layers", backbone.num_layers):
            raise ValueError("it has another number of blocks")
        for weight, key in self._keys(backbone):
            if key.startswith("pooler.") and key not in self._stored:
                # A masked-word model has none, so it starts by passing its input on.
                if weight.name == "kernel":
                    yield np.eye(backbone.hidden_dim, dtype="float32")
                else:
                    yield np.zeros(backbone.hidden_dim, "float32")
                continue
            array = self._read(key)
            if key == _POSITIONS:
                array = array[self._unused_positions :]
                if _SEGMENTS in self._stored and not families.segment_embedding(backbone):
                    array = array + self._read(_SEGMENTS)[0]  # Every token gets this row.
            if array.size != np.prod(weight.shape):
                raise ValueError(f"its weight {key} has the wrong shape, {array.shape}")
            if weight.name == "kernel":  # PyTorch stores a kernel as (outputs, inputs).
                array = array.T
            yield array.reshape(weight.shape)

    def masked_word_head(self) -> dict[str, np.ndarray]:
        """Returns those weights of the pretrained head that are stored."""
        names = head_names(self.family).items()
        return {name: self._read(key).T for name, key in names if key in self._stored}

    def write_like(
        self, backbone: keras.Model, head: Mapping[str, np.ndarray], folder: Path
    ) -> None:
        """Writes a checkpoint with this one's config and tokenizer, and new weights."""
        tensors = {}
        for weight, key in self._keys(backbone):
            array = keras.ops.convert_to_numpy(weight)
            if weight.name == "kernel":
                array = array.reshape(matrix_shape(weight, backbone.hidden_dim)).T
            tensors[key] = array.ravel() if weight.name == "bias" else array
        if self._unused_positions:
            unused_rows = ((self._unused_positions, 0), (0, 0))
            tensors[_POSITIONS] = np.pad(tensors[_POSITIONS], unused_rows)
        if _SEGMENTS in self._stored:  # RoBERTa's one row is in the positions by now.
            tensors.setdefault(_SEGMENTS, np.zeros_like(self._read(_SEGMENTS)))
        tensors = {self.family.prefix + key: x for key, x in tensors.items()}
        tensors |= {head_names(self.family)[name]: x.T for name, x in head.items()}
        folder.mkdir()
        safetensors.numpy.save_file(
            {key: np.ascontiguousarray(x) for key, x in tensors.items()},
            folder / "model.safetensors",
            {"format": "pt"},
        )
        for name in ("config.json", *TOKENIZER_FILES):
            path = self.source.file(name)
            if path:
                shutil.copyfile(path, folder / name)

    def _keys(self, backbone: keras.Model) -> list[tuple[keras.Variable, str]]:
        """Returns each of `backbone.weights`, with its stored name."""
        stored_names = _OTHER_PARTS | dict(self.family.other_parts)
        # A layer comes before its sublayers, so the innermost one names a weight.
        owners = [
            (layer, stored_names[layer.name])
            for layer in sublayers(backbone)
            if layer.name in stored_names
        ]
        for index, block in enumerate(families.blocks(backbone)):
            parts = block_parts(block)
            prefix = self.family.block.format(index)
            for part, stored_name in self.family.block_parts.items():
                owners.append((parts[part], prefix + stored_name))
        keys = {}
        for layer, stored_name in owners:
            for weight in layer.weights:
                suffix = "bias" if weight.name in ("bias", "beta") else "weight"
                keys[id(weight)] = f"{stored_name}.{suffix}"
        return [(weight, keys[id(weight)]) for weight in backbone.weights]

    def _files(self) -> list[Path]:
        """Fetches the weights: one file, or its shards."""
        path = self.source.file("model.safetensors")
        if path:
            return [path]
        shards = self.source.json("model.safetensors.index.json").get("weight_map", {})
        paths = [self.source.file(name) for name in sorted(set(shards.values()))]
        if paths and all(paths):
            return [path for path in paths if path]
        pickles = "pytorch_model.bin", "pytorch_model.bin.index.json"
        if any(map(self.source.has, pickles)):
            name = self.source.repository or self.source.name
            raise ValueError(
                "its weights are only in pytorch_model.bin, a pickle, which can run code "
                "and is not read. If you trust it, convert it to safetensors: for each "
                "of AutoModel and AutoTokenizer in `transformers`, call "
                f"`.from_pretrained({name!r}).save_pretrained('converted')`"
            )
        raise ValueError("its model.safetensors is missing")

    @functools.cached_property
    def _stored(self) -> dict[str, tuple[Path, str]]:
        """Each tensor's file and key, by its name without prefix or old spellings."""
        stored = {}
        for path in self._files():
            with safetensors.safe_open(path, "np") as file:
                for key in file.keys():  # noqa: SIM118
                    name = key.removeprefix(self.family.prefix)
                    name = name.replace(".gamma", ".weight").replace(".beta", ".bias")
                    stored[name] = path, key
        return stored

    def _read(self, name: str) -> np.ndarray:
        if name not in self._stored:
            raise ValueError(f"it lacks the weight {name}")
        path, key = self._stored[name]
        with safetensors.safe_open(path, "np") as file:
            return file.get_tensor(key).astype("float32", copy=False)


def _check_config(config: dict[str, Any], family: families.Family) -> None:
    """Refuses a config with which KerasHub's class would compute something else."""
    for key, required in (_REQUIRED_CONFIG | dict(family.required_config)).items():
        value = config.get(key)
        if isinstance(required, list):  # Its order is free, and it may be "a|b".
            value = sorted(value.split("|") if isinstance(value, str) else value or [])
        if value is not None and value != required:
            raise ValueError(f"its {key} is {config[key]!r}, which is not supported")
    if config.get("position_buckets", 1) < 1:
        raise ValueError("it has no position_buckets, which is not supported")
