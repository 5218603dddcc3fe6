"""Batches for masked-word training."""

from typing import Any

import keras
import numpy as np

from keras_cabsa.preprocessing.tokenizers import Tokenizer
from keras_cabsa.training.batches import Batches, width_marker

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
        slots = 2 * int(np.ceil(MASKED_SHARE * ids.shape[1] / 2)) + width_marker(index)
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
