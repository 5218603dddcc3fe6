"""The first stage of BERT-ADA: more masked-word training, on the user's own text."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.backbones import checkpoints, families
from keras_cabsa.src.data.datasets.reading import as_texts
from keras_cabsa.src.data.preprocessing.features import FeatureInputs
from keras_cabsa.src.data.preprocessing.passages import encode_passages
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.data.preprocessing.tokenizers import Tokenizer
from keras_cabsa.src.layers.backbone_encoder import BackboneEncoder
from keras_cabsa.src.models.architectures.backbone_architecture import BERT
from keras_cabsa.src.models.training.batches import Batches
from keras_cabsa.src.models.training.fitting import PlanSchedule
from keras_cabsa.src.models.training.optimizer import ScheduledAdam
from keras_cabsa.src.utils.atomic import replacing
from keras_cabsa.src.utils.checks import check_positive

MASKED_SHARE = 0.15


class MaskedBatches(keras.utils.PyDataset):
    """Picks 15% of each row's pieces: 80% become the mask, 10% another, 10% stay.

    Args:
        seed: With shuffled batches, each epoch picks anew. Otherwise each is the same.
    """

    def __init__(self, batches: Batches, tokenizer: Tokenizer, seed: int) -> None:
        super().__init__()
        masks = [
            tokenizer.ids[token]
            for token in ("[MASK]", "<mask>")
            if token in tokenizer.ids
        ]
        if not masks:
            raise ValueError("The backbone's vocabulary has no mask token.")
        self.batches, self.tokenizer, self.mask_id = batches, tokenizer, masks[0]
        self.seed, self.epoch = seed, 0

    def __len__(self) -> int:
        return len(self.batches)

    def on_epoch_begin(self) -> None:
        self.batches.on_epoch_begin()
        self.epoch += self.batches.order == "shuffled"

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        rng = np.random.default_rng([self.seed, self.epoch, index])
        features, label_ids, *_ = self.batches[index]
        ids, specials = features["token_ids"], self.tokenizer.start_ids
        free = features["padding_mask"] > np.isin(ids, specials + self.tokenizer.end_ids)
        slots = 2 * int(np.ceil(MASKED_SHARE * ids.shape[1] / 2))
        if index == 0 and keras.backend.backend() == "tensorflow":
            slots += 1  # Keras would fix a width that the first two batches share.
        positions = np.argsort(rng.random(ids.shape) - free, axis=1)[:, :slots]
        wanted = MASKED_SHARE * free.sum(axis=1, keepdims=True)
        counts = np.maximum(np.floor(wanted + rng.random(wanted.shape)), 1)
        picked = np.arange(positions.shape[1]) < counts * (label_ids >= 0)[:, None]
        truth, draw = np.take_along_axis(ids, positions, 1), rng.random(picked.shape)
        others = rng.integers(len(self.tokenizer.vocabulary), size=picked.shape)
        shown = np.select(
            [~picked, draw < 0.8, draw < 0.9], [truth, self.mask_id, others], truth
        )
        np.put_along_axis(ids, positions, shown, 1)
        features["mask_positions"] = positions.astype("int32")
        return features, truth, picked.astype("float32")


def masked_word_model(
    backbone: keras.Model, pretrained_head: Mapping[str, np.ndarray]
) -> keras.Model:
    """Returns a model from features and `mask_positions` to the vocabulary's logits."""
    import keras_hub

    encoder, inputs = BackboneEncoder(backbone, name="encoder"), FeatureInputs()
    if pooler := families.pooler(backbone):
        pooler.trainable = False
    tokens = encoder(inputs.select(encoder.feature_names))
    inputs["mask_positions"] = keras.Input((None,), dtype="int32", name="mask_positions")
    head = keras_hub.layers.MaskedLMHead(
        token_embedding=backbone.token_embedding,
        intermediate_activation="gelu",
        layer_norm_epsilon=backbone.embeddings_layer_norm.epsilon,
        name="head",
    )
    unmasked = keras.ops.copy(tokens)  # The head picks its own steps, and takes no mask.
    model = keras.Model(dict(inputs), head(unmasked, inputs["mask_positions"]))
    if pretrained_head.keys() == head_weights(model).keys():
        for name, weight in head_weights(model).items():
            weight.assign(pretrained_head[name])
    else:
        warnings.warn(
            "The backbone has no pretrained prediction head, so a new one is trained. "
            "That needs far more text, and may harm the backbone.",
            stacklevel=3,
        )
    return model


def head_weights(model: keras.Model) -> dict[str, Any]:
    """Returns the head's own weights: it shares the backbone's token embedding."""
    weights = model.get_layer("head").weights
    return {weight.name: weight for weight in weights if weight.name != "embeddings"}


MAX_HELD_OUT = 1000


def adapt_backbone(
    texts: Any,
    folder: str | os.PathLike[str],
    *,
    backbone: str | os.PathLike[str] = BERT,
    epochs: int = 3,
    batch_size: int = 32,
    learning_rate: float = 3e-5,
    seed: int = 0,
    verbose: Any = "auto",
) -> dict[str, float]:
    """Adapts a backbone to unlabelled text, and writes it in the format that it came in.

    From Rietzler, Stabinger, Opitz and Engl (2019), without next-sentence prediction:
    texts are read a sentence at a time. Any transformer takes `backbone=folder`.

    Args:
        texts: Strings, or anything that `datasets.read_texts` takes.
        folder: Where to write. It must be new or empty.
        backbone: An `hf://` name or a folder, whose prediction head is the start.
        epochs, batch_size, verbose: As in Keras's `fit`.
        learning_rate: The peak rate of Adam.
        seed: Repeats the masking and the choice of held-out text.

    Returns:
        `loss_before` and `loss_after`, on a held-out twentieth of the texts.
    """
    folder = Path(folder).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} exists. Name a new or empty folder.")
    check_positive("epochs", epochs)
    bare = [example.text for example in getattr(texts, "unlabelled", ())]
    texts = list(dict.fromkeys(filter(str.strip, as_texts(texts) + bare)))
    if len(texts) < 2:
        raise ValueError("Adapting needs at least two different texts.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(seed)
    with checkpoints.opened(backbone) as checkpoint:
        tokenizer, network = checkpoint.tokenizer(), checkpoint.backbone()
        pretrained_head = checkpoint.masked_word_head()
    model = masked_word_model(network, pretrained_head)
    loss = keras.losses.SparseCategoricalCrossentropy(
        from_logits=True, reduction="mean_with_sample_weight"
    )
    model.compile(ScheduledAdam(learning_rate, epsilon=1e-6), loss)
    preprocessor = Preprocessor(
        tokenizer, max_length=int(min(families.max_tokens(network), 128))
    )

    def batches(indices: np.ndarray, order: str) -> MaskedBatches:
        encoded = encode_passages(preprocessor, [texts[at] for at in indices]).encoded
        plain = Batches(
            encoded,
            np.zeros(len(encoded), "int32"),
            batch_size=batch_size,
            order=order,
            names=model.input.keys(),
            static_shapes=bool(model.jit_compile),
        )
        return MaskedBatches(plain, preprocessor.tokenizer, seed)

    drawn = np.random.default_rng(seed).permutation(len(texts))
    count = min(max(len(texts) // 20, 1), MAX_HELD_OUT)
    held, rest = batches(drawn[:count], "sorted"), batches(drawn[count:], "shuffled")
    with replacing(folder) as draft:
        before = model.evaluate(held, verbose=0)
        history = model.fit(
            rest,
            validation_data=held,
            epochs=epochs,
            shuffle=False,
            verbose=verbose,
            callbacks=[PlanSchedule()],
        )
        head = keras.tree.map_structure(keras.ops.convert_to_numpy, head_weights(model))
        checkpoint.write_like(network, head, draft)
    return {"loss_before": before, "loss_after": history.history["val_loss"][-1]}
