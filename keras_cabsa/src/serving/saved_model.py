"""Writes the SavedModel of a float32 model on the TensorFlow backend.

Writes the requests that TF Serving replays before it takes traffic.

They are `PredictionLog` messages, encoded here by field number because the package
that defines them pins its own TensorFlow.
"""

import functools
import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

import keras_cabsa
from keras_cabsa.src.data.preprocessing.audio import AudioPreprocessor
from keras_cabsa.src.data.preprocessing.features import AUDIO_FEATURES
from keras_cabsa.src.data.preprocessing.sentence_piece import SentencePieceTokenizer
from keras_cabsa.src.data.text.spans import MAX_ASPECT_LENGTH, MAX_TEXT_LENGTH
from keras_cabsa.src.serving.graph import categories as graph_categories
from keras_cabsa.src.serving.graph import fields as graph_fields
from keras_cabsa.src.serving.graph import finding as graph_finding
from keras_cabsa.src.serving.graph.batches import by_length
from keras_cabsa.src.serving.graph.passages import GraphPassages
from keras_cabsa.src.serving.graph.preprocessor import GraphPreprocessor
from keras_cabsa.src.serving.graph.text import GraphText, Texts, is_inside_word
from keras_cabsa.src.utils.sound import SAMPLE_RATE

_TEXT = "The crème brûlée was unforgettable, but the service was slow."


def write_warmup(path: Path, signatures: Iterable[str], *, hears: bool) -> None:
    start = _TEXT.index("service")
    requests: dict[str, dict[str, Any]] = {
        "serving_default": {"text": _TEXT, "aspect": "service"},
        "spans": {"text": _TEXT, "start": start, "end": start + len("service")},
        "analyze": {"text": _TEXT},
    }
    sound = {"waveform": [0.0] * 1600, "waveform_length": 1600} if hears else {}
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature in signatures:
            for batch_size in (1, 8):
                request = _field(1, _field(3, signature.encode()))  # model_spec
                for name, value in (requests[signature] | sound).items():
                    tensor = tf.make_tensor_proto(
                        [value] * batch_size
                    ).SerializeToString()
                    request += _field(2, _field(1, name.encode()) + _field(2, tensor))
                writer.write(_field(6, _field(1, request)))  # predict_log.request


def _field(number: int, payload: bytes) -> bytes:
    header, size = [number << 3 | 2], len(payload)
    while size >= 0x80:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size]) + payload


class Endpoints:
    """The signatures. A bad row is answered as not found, and fails no other."""

    def __init__(self, model: keras.Model) -> None:
        self.model, self.text = model, GraphText.shared()
        self.fields = graph_fields.served(model.fields.answer)
        self.preprocessor = GraphPreprocessor(model.preprocessor)
        model.predictor.refresh()

    def serving_default(self, text: tf.Tensor, aspect: tf.Tensor, *sound: Any) -> dict:
        text, aspect = _as_rows(text=text, aspect=aspect)
        if self.model.categories:
            return graph_categories.classify(self.model, self.preprocessor, text, aspect)
        return self._by_length(
            text,
            lambda texts, rows: self.text.locate(texts, tf.gather(aspect, rows)),
            sound,
        )

    def spans(
        self, text: tf.Tensor, start: tf.Tensor, end: tf.Tensor, *sound: Any
    ) -> dict:
        text, *span = _as_rows(text=text, start=start, end=end)
        return self._by_length(
            text, lambda _, rows: [tf.gather(x, rows) for x in span], sound
        )

    def analyze(self, text: tf.Tensor) -> dict:
        (text,) = _as_rows(text=text)
        read = functools.partial(GraphPassages, self.preprocessor)
        tables = (
            graph_categories.tables if self.model.categories else graph_finding.tables
        )
        return graph_finding.analyze(self.model, read, text, tables)

    def _by_length(
        self, text: tf.Tensor, span_of: Callable[..., Any], sound: Any
    ) -> dict:
        if sound:
            count, samples = tf.size(text), tf.shape(sound[0])[1]
            sound = tf.reshape(sound[0], [count, samples]), tf.reshape(sound[1], [count])

        def run(rows: tf.Tensor) -> dict:
            texts = self.text.decode(tf.gather(text, rows))
            heard = [tf.gather(each, rows) for each in sound]
            start, end = span_of(texts, rows)
            return self._answer(texts, start, end, heard)

        empty = {field.name: graph_fields.no_rows(field) for field in self.fields}
        return by_length(tf.strings.length(text), run, empty)

    def _answer(self, texts: Texts, start: tf.Tensor, end: tf.Tensor, sound: Any) -> dict:
        found = self.text.is_usable(texts, start, end)
        start, end = tf.where(found, start, 0), tf.where(found, end, 0)
        features = self.preprocessor(texts, start, end)
        truncated = features.pop("truncated")
        if sound:
            samples, is_audible = _checked_sound(sound, self.model.preprocessor)
            features, found = features | samples, found & is_audible
            truncated |= sound[1] > samples["waveform_length"]
        answers = self.model.predictor.forward(features, deduplicate_rows=True)
        values = graph_fields.decoded(self.model.fields, answers) | {
            "start": start,
            "end": end,
            "found": found,
            "truncated": truncated,
            "inside_word": is_inside_word(texts, start, end),
        }
        return graph_fields.where_found(self.fields, values)


def _as_rows(**inputs: tf.Tensor) -> list[tf.Tensor]:
    """Clients choose shapes freely, and a mismatch must neither drop nor invent rows."""
    # The graph's optimizer trusts the signature, and would drop a reshape to one axis.
    rows = [tf.reshape(x, [-1, 1])[:, 0] for x in inputs.values()]
    sizes = tf.stack([tf.size(x) for x in rows])
    message = f"{', '.join(inputs)} must each have one value a row. Their sizes are"
    check = tf.debugging.Assert(tf.reduce_all(sizes == sizes[0]), [message, sizes])
    with tf.control_dependencies([check]):
        return [tf.identity(x) for x in rows]


def _checked_sound(sound: Any, preprocessor: Any) -> tuple[dict, tf.Tensor]:
    """Returns the features as `read_sound` makes them, and which rows are usable."""
    waveform, length = sound
    fits = (length > 0) & (length <= tf.shape(waveform)[1])
    waveform = waveform[:, : preprocessor.max_samples]
    length = tf.clip_by_value(length, 0, tf.shape(waveform)[1])
    unused = tf.range(tf.shape(waveform)[1]) >= length[:, None]
    finite = tf.math.is_finite(waveform)
    waveform = tf.clip_by_value(tf.where(finite, waveform, 0.0), -1.0, 1.0)
    features = {"waveform": waveform, "waveform_length": length}
    return features, fits & tf.reduce_all(finite | unused, axis=1)


def write(model: keras.Model, folder: Path) -> None:
    endpoints = Endpoints(model)
    hears = isinstance(model.preprocessor, AudioPreprocessor)
    sound = [
        tf.TensorSpec([None, *shape], kind, name)
        for name, (shape, kind) in AUDIO_FEATURES.items()
        if hears
    ]
    archive = keras.export.ExportArchive()
    # Tracking the model too would store each weight twice.
    archive.track(endpoints.preprocessor)
    signatures = {
        "serving_default": {"text": tf.string, "aspect": tf.string},
        "spans": {"text": tf.string, "start": tf.int32, "end": tf.int32},
    }
    if model.categories:
        del signatures["spans"]
    if model.finds_aspects:
        signatures["analyze"] = {"text": tf.string}
    for name, inputs in signatures.items():
        signature = [tf.TensorSpec([None], kind, key) for key, kind in inputs.items()]
        archive.add_endpoint(name, getattr(endpoints, name), signature + sound)
    try:
        archive.write_out(str(folder), verbose=False)
    except tf.errors.OpError as error:  # Such as a full disk.
        cause = error.message.strip().rpartition("; ")[2][:300]
        raise OSError(f"Cannot write the SavedModel: {cause}") from error
    extra = folder / "assets.extra"
    extra.mkdir()
    write_warmup(extra / "tf_serving_warmup_requests", signatures, hears=hears)
    description = json.dumps(_description(model), indent=2, ensure_ascii=False)
    (extra / "model.json").write_text(description + "\n", "utf-8")


def _description(model: keras.Model) -> dict[str, Any]:
    description = {
        "model": model.name,
        "labels": list(model.labels),
        "max_tokens": model.preprocessor.max_length,
        "max_text_length": MAX_TEXT_LENGTH,
        "max_aspect_length": MAX_ASPECT_LENGTH,
        "keras_cabsa_version": keras_cabsa.__version__,
    }
    if model.categories:
        description["categories"] = list(model.categories)
    tables = {"serving_default": model.fields.answer}
    if model.finds_aspects:
        description["max_findings"] = graph_finding.MAX_FINDINGS
        tables["analyze"] = model.fields.finding
    description["fields"] = {
        signature: {field.name: field.type for field in graph_fields.served(fields)}
        for signature, fields in tables.items()
    }
    if isinstance(model.preprocessor.tokenizer, SentencePieceTokenizer):
        description["needs_tensorflow_text"] = True
    if isinstance(model.preprocessor, AudioPreprocessor):
        limit = model.preprocessor.max_samples
        description |= {"sample_rate": SAMPLE_RATE, "max_samples": limit}
    return description


def main(config: str, weights: str, folder: str) -> None:
    model = keras.saving.deserialize_keras_object(json.loads(Path(config).read_bytes()))
    model.load_weights(weights)
    write(model, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
