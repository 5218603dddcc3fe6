"""The first stage of BERT-ADA: more masked-word training, on the user's own text."""

import os
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_cabsa import training
from keras_cabsa._core.atomic import replacing
from keras_cabsa._core.checks import check_positive
from keras_cabsa.backbones import checkpoints
from keras_cabsa.datasets.texts import as_texts
from keras_cabsa.preprocessing import Preprocessor
from keras_cabsa.preprocessing.passages import encode_passages
from keras_cabsa.tasks.backbone_architecture import BERT
from keras_cabsa.tasks.masked_words import head_weights, masked_word_model
from keras_cabsa.training.batches import Batches
from keras_cabsa.training.masking import MaskedBatches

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
    model.compile(training.ScheduledAdam(learning_rate, epsilon=1e-6), loss)
    preprocessor = Preprocessor(
        tokenizer, max_length=min(network.max_sequence_length, 128)
    )

    def batches(indices: np.ndarray, order: str) -> MaskedBatches:
        encoded = encode_passages(preprocessor, [texts[at] for at in indices]).encoded
        plain = Batches(
            encoded,
            np.zeros(len(encoded), "int32"),
            batch_size=batch_size,
            order=order,
            names=model.input.keys(),
            few_shapes=bool(model.jit_compile),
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
            callbacks=[training.PlanSchedule()],
        )
        head = keras.tree.map_structure(keras.ops.convert_to_numpy, head_weights(model))
        checkpoint.write_like(network, head, draft)
    return {"loss_before": before, "loss_after": history.history["val_loss"][-1]}
