"""The one path from a text and a span to a network's inputs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from keras_cabsa.src.data.datasets.dataset import Example
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.preprocessing.features import TOKEN_FEATURES, Encoded
from keras_cabsa.src.data.preprocessing.keras_hub_tokenizers import from_keras_hub
from keras_cabsa.src.data.preprocessing.tokenizers import Tokenizer, Word
from keras_cabsa.src.data.text.sentences import sentence_around
from keras_cabsa.src.utils.checks import check_choice
from keras_cabsa.src.utils.registration import serializable

INPUT_FORMS = ("sentence", "pair", "separate")
CONTEXTS = ("text", "sentence")


class Window(NamedTuple):
    """The part of a text that a model reads, and the aspect's pieces for a pair."""

    words: list[Word]
    token_ids: list[int]
    word_ids: list[int]
    aspect_mask: list[bool]
    appended: list[int]
    truncated: bool


@serializable
class Preprocessor:
    """Turns rows of text and aspect into the features that `FeatureInputs` lists.

    A text with too many tokens is cut to a window centred on the aspect.

    Args:
        tokenizer: One of this package's, or KerasHub's for a supported backbone.
        input_form: "sentence" alone; "pair", with the aspect as a second segment;
            or "separate", with the aspect as a sequence of its own in the same row.
        max_length: The most tokens in a row. An appended aspect takes at most a
            quarter of them.
        context: Whether a model reads the whole "text", or only the aspect's "sentence".

    Example:
        >>> from keras_cabsa.preprocessing import WordTokenizer
        >>> preprocessor = Preprocessor(WordTokenizer(["good", "food"]))
        >>> preprocessor({"text": ["Good food"], "aspect": ["food"]})["aspect_mask"]
        array([[0, 1]], dtype=int32)
    """

    max_rows: int | None = None  # In one forward pass, where tokens do not bound memory.
    categories: tuple[str, ...] = ()

    def __init__(
        self,
        tokenizer: Any,
        *,
        input_form: str = "sentence",
        max_length: int = 128,
        context: str = "text",
    ) -> None:
        check_choice("input_form", input_form, INPUT_FORMS)
        check_choice("context", context, CONTEXTS)
        if max_length < 8:
            raise ValueError(f"`max_length` must be 8 or more, got {max_length!r}.")
        if not isinstance(tokenizer, Tokenizer):
            tokenizer = from_keras_hub(tokenizer)
        self.tokenizer: Tokenizer = tokenizer
        self.input_form = input_form
        self.max_length = max_length
        self.context = context
        self.max_appended = 0 if input_form == "sentence" else max_length // 4
        opening = tokenizer.pair_ids if input_form == "pair" else tokenizer.start_ids
        self.second_start_ids = opening if self.max_appended else ()
        self.second_end_ids = tokenizer.end_ids if self.max_appended else ()
        specials = tokenizer.start_ids + tokenizer.end_ids
        specials += self.second_start_ids + self.second_end_ids
        self.max_pieces = max_length - len(specials)
        self.max_passage_pieces = self.max_pieces - self.max_appended

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(TOKEN_FEATURES)

    @property
    def max_tokens(self) -> int:
        """The most tokens that `encode` gives a row."""
        return self.max_length

    def __call__(self, rows: Any, *others: Any) -> Any:
        """Returns all rows as one padded batch. It also works in `tf.data`'s `map`.

        Args:
            rows: As in `encode`, or a dict of string tensors.
            *others: Labels and weights, which are returned unchanged after the features.
        """
        if isinstance(rows, Mapping) and hasattr(rows.get("text"), "set_shape"):
            from keras_cabsa.src.utils import tf_data

            if not others and "label" in rows and rows["label"].dtype.is_integer:
                others = (rows["label"],)
            if any(getattr(each, "dtype", None) == "string" for each in others):
                raise ValueError(
                    "Labels must be ids here, in the order of `model.labels`. To train "
                    "on their names, give `fit` the data set without this `map`."
                )
            features = tf_data.map_rows(
                self._padded, rows, TOKEN_FEATURES, self.max_tokens
            )
        else:
            features = self._padded(rows)
        return (features, *others) if others else features

    def _padded(self, rows: Any, width: int | None = None) -> dict[str, np.ndarray]:
        encoded = self.encode(rows)
        return encoded.pad(np.arange(len(encoded)), width)

    def _words(self, example: Example) -> list[Word]:
        """Returns the context's words, or enough round the aspect for a window."""
        text = example.text
        start = example.start
        end = example.end
        context_start = 0
        context_end = len(text)
        if self.context == "sentence":
            context_start, context_end = sentence_around(text, start, end)
        # A long text is tokenised only within reach of the aspect, from space to space.
        reach = 8 * self.max_length
        while True:
            space_before = text.rfind(" ", context_start, max(start - reach, 0))
            space_after = text.find(" ", end + reach, context_end)
            first = max(space_before, context_start)
            last = space_after if space_after >= 0 else context_end
            found = self.tokenizer.words(text[first:last], [start - first, end - first])
            words = [Word(first + x.start, first + x.end, x.pieces) for x in found]
            before = sum(len(word.pieces) for word in words[1:] if word.end <= start)
            after = sum(len(word.pieces) for word in words if word.start >= end)
            has_enough_before = first == context_start or before > self.max_length
            has_enough_after = last == context_end or after > self.max_length
            if has_enough_before and has_enough_after:
                return words
            reach *= 4

    def window(self, example: Example) -> Window:
        """Returns the part of an `example` that a model reads."""
        words = self._words(example)
        token_ids = [piece for word in words for piece in word.pieces]
        word_ids = [at for at, word in enumerate(words) for _ in word.pieces]
        in_aspect = [example.start <= word.start < example.end for word in words]
        mask = [in_aspect[at] for at in word_ids]
        size = sum(mask)
        first = mask.index(True) if size else 0
        appended = token_ids[first : first + min(size, self.max_appended)]
        room = self.max_pieces - len(appended)
        if len(token_ids) <= room:
            return Window(words, token_ids, word_ids, mask, appended, False)
        margin = max(room - size, 0) // 2
        start = min(max(first - margin, 0), len(token_ids) - room)
        kept = slice(start, start + room)
        word_ids = word_ids[kept]
        words = words[word_ids[0] : word_ids[-1] + 1]
        word_ids = [at - word_ids[0] for at in word_ids]
        return Window(words, token_ids[kept], word_ids, mask[kept], appended, True)

    def encode(self, rows: Any) -> Encoded:
        """Tokenises `rows`: a data set, a DataFrame or a dict of columns."""
        start = self.tokenizer.start_ids
        end = self.tokenizer.end_ids
        flat: dict[str, list[int]] = {name: [] for name in TOKEN_FEATURES}
        lengths = []
        truncated = []
        for example in as_dataset(rows, labelled=False):
            if example.category:
                raise ValueError(
                    f"{example.place or 'A row'}: {example.category!r} is a category, "
                    "and this model takes spans. Create one from rows of categories, "
                    "perhaps with a ready model as its `start`."
                )
            window = self.window(example)
            first = [*start, *window.token_ids, *end]
            second = [*self.second_start_ids, *window.appended, *self.second_end_ids]
            before = len(start)
            after = len(end) + len(second)
            second_start = 0 if self.input_form == "separate" else len(first)
            flat["token_ids"] += first + second
            flat["padding_mask"] += [1] * (len(first) + len(second))
            flat["aspect_mask"] += [False] * before + window.aspect_mask + [False] * after
            flat["word_ids"] += [-1] * before + window.word_ids + [-1] * after
            flat["segment_ids"] += [0] * len(first) + [1] * len(second)
            flat["position_ids"] += range(len(first))
            flat["position_ids"] += range(second_start, second_start + len(second))
            lengths.append(len(first) + len(second))
            truncated.append(window.truncated)
        tokens = {name: np.array(flat[name], "int32") for name in flat}
        return Encoded(tokens, np.array(lengths, "int64"), np.array(truncated, "bool"))

    def get_config(self) -> dict[str, Any]:
        return {
            "tokenizer": self.tokenizer,
            "input_form": self.input_form,
            "max_length": self.max_length,
            "context": self.context,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Preprocessor":
        import keras

        tokenizer = keras.saving.deserialize_keras_object(config["tokenizer"])
        return cls(**config | {"tokenizer": tokenizer})
