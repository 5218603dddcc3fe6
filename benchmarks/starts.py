"""Screens other first trainings for Laptop14 and Twitter, on a small encoder.

    python benchmarks/starts.py --run public devices mentions

`public` is the package's own mixture of MAMS and DMASTE. `devices` keeps only DMASTE's
electronics, and adds phone reviews and TSA-MD, which it reads from KERAS_CABSA_DATA as
preset_training does. `mentions` adds the nouns that DMASTE leaves unjudged, as neutral.

Each start learns from a sample of its mixture. It then trains on each of three separate
parts of a set's training sentences, and is scored on the other two. No test row is
scored. five_seeds.py trains these starts at full size.
"""

import argparse
import dataclasses
import functools
import json
import re
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import keras_cabsa as cabsa
from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.datasets.marks import marks_by_sentence
from keras_cabsa.src.data.datasets.named import data_folder
from keras_cabsa.src.experiments.public_reviews import public_reviews, unscored

RESULTS = Path(__file__).with_name("results") / "starts"
DATA = ("laptop14", "twitter")
SMALL = {"backbone": "hf://sentence-transformers/all-MiniLM-L6-v2"}
START_SENTENCES = 2500
PARTS = 3
PART_SENTENCES = 480
# A word counts as a noun if DMASTE marks it as an aspect this often, and in this share
# of its uses.
MIN_MARKS = 5
MIN_MARKED_SHARE = 0.1


def rows_by_sentence(path):
    """Reads a file of triplets as rows of one sentence each."""
    text = path.read_text("utf-8").replace(" #### #### ####", "####")
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore"),
    ):
        copy = Path(folder, "rows.txt")
        copy.write_text(text, "utf-8")
        rows = cabsa.datasets.read(copy, skip_bad_rows=True).with_restored_spacing()
    return [
        Example(sentence, *span, label)
        for sentence, marks in marks_by_sentence(rows).items()
        for span, label in marks.aspects.items()
        if label
    ]


def devices():
    folder = data_folder()
    rows = list(cabsa.datasets.load_split("mams", "train"))
    rows += rows_by_sentence(folder / "dmaste/electronics/train.txt")
    rows += rows_by_sentence(folder / "phones/english/train.txt")
    for record in json.loads((folder / "tsa-md/TSA-MD.train.json").read_bytes()):
        for target in record["targets"]:
            if target["sentiment"] in ("positive", "negative"):
                span = (target["location"]["begin"], target["location"]["end"])
                rows.append(Example(record["text"], *span, target["sentiment"]))
    return AspectDataset(unscored(rows, ()))


def unjudged_nouns():
    """Returns a neutral row for the first unmarked noun in each sentence of DMASTE."""
    sentences = marks_by_sentence(cabsa.datasets.load_split("dmaste", "train"))
    uses = Counter(re.findall(r"\w+", " ".join(sentences).lower()))
    marked = Counter(
        text[start:end].lower()
        for text, marks in sentences.items()
        for start, end in marks.aspects
    )
    nouns = {
        word
        for word, count in marked.items()
        if count >= max(MIN_MARKS, MIN_MARKED_SHARE * uses[word])
    }
    rows = []
    for text, marks in sentences.items():
        opinions = marks.opinions or ()
        # An opinion without an aspect may well be about such a noun.
        if any(aspect is None for _, aspect in opinions):
            continue
        taken = [*marks.aspects, *(opinion.span for opinion, _ in opinions)]
        for word in re.finditer(r"\w+", text):
            is_taken = any(start <= word.start() < end for start, end in taken)
            if word[0].lower() in nouns and not is_taken:
                rows.append(Example(text, *word.span(), "neutral"))
                break
    return AspectDataset(unscored(rows, ()))


@functools.cache
def public():
    return public_reviews(())


MIXTURES = {
    "public": public,
    "devices": devices,
    "mentions": lambda: public() + unjudged_nouns(),
}


def sample(rows, sentences):
    _, drawn = rows.split(sentences / len(rows.sentences))
    return drawn


def started(recipe, mixture, path, *, sentences=None, epochs=2):
    """Returns `recipe` with a start that has trained on a mixture, kept in `path`."""
    import keras

    if not path.exists():
        rows = MIXTURES[mixture]()
        if sentences:
            rows = sample(rows, sentences)
        first = recipe.changed(epochs=epochs)
        keras.utils.set_random_seed(0)
        model = first.build(rows)
        first.fit(model, rows, verbose=2)
        model.compile()  # Drops Adam's moments.
        model.save(path)
    settings = dict(recipe.settings, start=str(path))
    settings.pop("backbone", None)  # The start holds it.
    return dataclasses.replace(recipe, settings=settings)


@functools.cache
def screened_rows(data):
    rows = cabsa.datasets.load_split(data, "train").with_restored_spacing()
    return sample(rows, PARTS * PART_SENTENCES)


def screen(mixture, data, part, work):
    """Trains on one part, and returns the rows' labels by id, with -1 for its own."""
    import keras

    recipe = cabsa.recipes.Recipe("c-roberta", SMALL, epochs=2)
    path = work / f"start-{mixture}.keras"
    recipe = started(recipe, mixture, path, sentences=START_SENTENCES, epochs=1)
    rows = screened_rows(data)
    _, own = rows.folds(PARTS)[part]
    keras.utils.set_random_seed(part)
    model = recipe.build(own)
    recipe.fit(model, own, seed=part, verbose=0)
    is_held_out = ~np.isin(rows.texts, own.texts)
    predicted = np.full(len(rows), -1, "int8")
    held_out = rows[np.flatnonzero(is_held_out)]
    predicted[is_held_out] = model.predict(held_out, verbose=0).argmax(axis=1)
    return predicted


def share_right(mixture, data):
    """Returns for each row the share of the runs that held it out and got it right."""
    paths = [RESULTS / f"{mixture}_{data}_{part}.npy" for part in range(PARTS)]
    if not all(path.exists() for path in paths):
        return None
    predicted = np.array([np.load(path) for path in paths])
    is_right = predicted == screened_rows(data).label_ids()
    return is_right.sum(axis=0) / (predicted >= 0).sum(axis=0)


def interval(gains, texts):
    """Returns the 95% interval of the mean gain, by resampling whole sentences."""
    _, sentence = np.unique(texts, return_inverse=True)
    totals = np.bincount(sentence, gains)
    sizes = np.bincount(sentence)
    drawn = np.random.default_rng(0).integers(len(sizes), size=(2000, len(sizes)))
    means = totals[drawn].sum(axis=1) / sizes[drawn].sum(axis=1)
    return np.percentile(means, [2.5, 97.5])


def print_scores():
    for data in DATA:
        usual = share_right("public", data)
        for mixture in MIXTURES:
            right = share_right(mixture, data)
            if right is None or usual is None:
                continue
            gains = 100 * (right - usual)
            low, high = interval(gains, screened_rows(data).texts)
            print(
                f"{data} {mixture}: {100 * right.mean():.1f}, "
                f"{gains.mean():+.1f} ({low:+.1f} to {high:+.1f})"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run", nargs="+", choices=MIXTURES, default=[])
    parser.add_argument("--work", type=Path, default=Path("starts"), help="for models")
    options = parser.parse_args()
    for mixture in options.run:
        RESULTS.mkdir(exist_ok=True)
        options.work.mkdir(exist_ok=True)
        for data in DATA:
            for part in range(PARTS):
                path = RESULTS / f"{mixture}_{data}_{part}.npy"
                if not path.exists():
                    np.save(path, screen(mixture, data, part, options.work))
    print_scores()


if __name__ == "__main__":
    main()
