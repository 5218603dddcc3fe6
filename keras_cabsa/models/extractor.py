"""What a model does that also finds the aspects in a text."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_cabsa.backends import Tensor, replica_share
from keras_cabsa.datasets.dataset import AspectDataset, Example
from keras_cabsa.datasets.labels import label_key
from keras_cabsa.datasets.texts import as_texts
from keras_cabsa.models import feeding
from keras_cabsa.models.aspect_classifier import PREDICTION_TOKENS
from keras_cabsa.models.backbone_models import BackboneArchitecture
from keras_cabsa.preprocessing import tags
from keras_cabsa.preprocessing.batches import Batches, token_batches, width_marker
from keras_cabsa.preprocessing.features import TOKEN_PADDING
from keras_cabsa.preprocessing.passages import Passages, encode_passages
from keras_cabsa.training.loss import label_rows


class AspectExtractor(BackboneArchitecture):
    """Trains a tagger beside the classifier, on passages that mark no aspect."""

    default_monitor = "val_joint_f1"
    finds_aspects = True

    def tag_logits(self, features: Mapping[str, Tensor], training: bool) -> Tensor:
        """Returns `(batch, steps, 3)` for the features of passages."""
        raise NotImplementedError

    def analyze(self, texts: Any) -> list[list[dict[str, Any]]]:
        """Returns for each text a list of its aspects, each a record as in `classify`.

        Args:
            texts: Strings, or anything that `datasets.read_texts` takes.
        """
        texts = as_texts(texts)
        passages = encode_passages(self.preprocessor, texts)
        margin, examples, places = self.preprocessor.max_length, [], []
        for at, found in enumerate(self._tags(passages)):
            text, words = texts[at], passages.words[at]
            for run in tags.to_spans(text, words, found):
                # No window reaches further, and a long text is not read once an aspect.
                near = words[max(run.start - margin, 0) : run.stop + margin]
                shift = near[0].start
                start, end = words[run[0]].start - shift, words[run[-1]].end - shift
                examples.append(Example(text[shift : near[-1].end], start, end))
                places.append((at, shift))
        results: list[list[dict[str, Any]]] = [[] for _ in texts]
        records = self.classify(AspectDataset(examples))
        for (at, shift), record in zip(places, records, strict=True):
            results[at].append(record | {k: record[k] + shift for k in ("start", "end")})
        return results

    def _tags(self, passages: Passages) -> list[np.ndarray]:
        run = self.compile_once(
            "tags", lambda x: ops.cast(self.tag_logits(x, False), "float32")
        )
        ends = np.cumsum([0, *map(len, passages.words)])
        scores = np.zeros((ends[-1], 3), "float32")
        for rows, _, width in token_batches(passages.encoded.lengths, PREDICTION_TOKENS):
            features = passages.encoded.pad(rows, width)
            words, logits = features["word_ids"], ops.convert_to_numpy(run(features))
            scores[words[words >= 0]] = logits[words >= 0]
        return [tags.best_tags(each) for each in np.split(scores, ends[1:])[:-1]]

    def extraction_scores(self, rows: AspectDataset) -> dict[str, float]:
        """Returns F1 of exact spans, and of spans with their labels.

        A span without a label, such as a conflict, counts for the first only.
        """
        truth = tags.aspects_by_text(rows)
        right, predicted, true = np.zeros((3, 2))
        for aspects, records in zip(truth.values(), self.analyze([*truth]), strict=True):
            true += len(aspects), sum(label is not None for label in aspects.values())
            for record in records:
                span = record["start"], record["end"]
                predicted += 1, aspects.get(span, "") is not None
                if span in aspects:
                    right += (
                        1,
                        label_key(aspects[span] or "") == label_key(record["label"]),
                    )
        scores = 2 * right / np.maximum(predicted + true, 1)
        return {"extraction_f1": scores[0].item(), "joint_f1": scores[1].item()}

    def evaluate(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        """On raw rows, also returns `extraction_f1` and `joint_f1`."""
        if feeding.is_raw(x):
            x, y = feeding.labelled_rows(x, y, self.labels), None
        results = super().evaluate(x, y, *args, **kwargs)
        rows = x.rows if isinstance(x, _ScoringBatches) else x
        if not isinstance(rows, AspectDataset):
            return results
        scores = self.extraction_scores(rows)
        if isinstance(results, dict):
            return results | scores
        return [*keras.tree.flatten(results), *scores.values()]

    def batches(
        self, rows: AspectDataset, weights: np.ndarray | None = None, **options: Any
    ) -> Any:
        polarity = super().batches(rows, weights, **options)
        if polarity.order == "sorted":
            return _ScoringBatches(polarity, rows)
        aspects = tags.aspects_by_text(rows)
        passages = encode_passages(self.preprocessor, [*aspects])
        pairs = zip(passages.words, aspects.values(), strict=True)
        by_word = np.concatenate([*(tags.to_tags(w, [*a]) for w, a in pairs), [-1]])
        encoded = passages.encoded
        encoded.tokens["tag_ids"] = by_word[encoded.tokens["word_ids"]].astype("int32")
        tagging = Batches(
            encoded, np.zeros(len(encoded), "int32"), order=polarity.order,
            batch_size=-(-len(encoded) // len(polarity)),
            few_shapes=polarity.few_shapes, devices=polarity.devices,
        )  # fmt: skip
        return _JointBatches(polarity, tagging)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        loss = super().compute_loss(x, _labels(y), y_pred, sample_weight, training)
        if isinstance(y, Mapping):
            tagging = _tagging_loss(self.tag_logits(y, training), y["tag_ids"])
            loss = loss + self._state.arguments["tagging_weight"] * tagging
        return loss

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> dict[str, Tensor]:
        return super().compute_metrics(x, _labels(y), y_pred, sample_weight)


def _labels(y: Any) -> Any:
    return y["labels"] if isinstance(y, Mapping) else y


def _tagging_loss(logits: Tensor, tag_ids: Tensor) -> Tensor:
    truth = label_rows(tag_ids, logits)
    total = -ops.sum(truth * ops.log_softmax(ops.cast(logits, "float32")))
    return replica_share(total / ops.maximum(ops.sum(truth), 1))


class _ScoringBatches(keras.utils.PyDataset):
    """Batches that remember their rows, so that `fit` can score extraction too."""

    def __init__(self, batches: Batches, rows: AspectDataset) -> None:
        super().__init__()
        self.batches, self.rows = batches, rows

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return self.batches[index]


class _JointBatches(keras.utils.PyDataset):
    """Hands each step its share of the passages, beside the labels in `y`."""

    def __init__(self, polarity: Batches, tagging: Batches) -> None:
        super().__init__()
        self.polarity, self.tagging = polarity, tagging

    def __len__(self) -> int:
        return len(self.polarity)

    def on_epoch_begin(self) -> None:
        self.polarity.on_epoch_begin()
        self.tagging.on_epoch_begin()

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        x, labels, *weights = self.polarity[index]
        passages, filler = self.tagging[index % len(self.tagging)]
        passages["tag_ids"][filler < 0] = -1
        if (
            self.polarity.few_shapes
        ):  # Two free widths would square the shapes to compile.
            width = max(each["token_ids"].shape[1] for each in (x, passages))
            width = width // 2 * 2 + width_marker(index)
            x, passages = (_widened(each, width) for each in (x, passages))
        return x, passages | {"labels": labels}, *weights


def _widened(features: Mapping[str, np.ndarray], width: int) -> dict[str, np.ndarray]:
    return {
        name: np.pad(
            x, ((0, 0), (0, width - x.shape[1])), constant_values=TOKEN_PADDING[name]
        )
        for name, x in features.items()
    }
