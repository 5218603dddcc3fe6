"""Loads a public benchmark or the bundled sample by name, downloading it once."""

import csv
import os
import warnings
from pathlib import Path

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.reading import read
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.utils.folders import cache_folder

DATA_VARIABLE = "KERAS_CABSA_DATA"


def data_folder() -> Path | None:
    """Returns the user's own folder of data sets and vectors, if one is set."""
    folder = os.environ.get(DATA_VARIABLE)
    return Path(folder).expanduser() if folder else None


def fetch(relative: str, url: str, sha256: str) -> Path:
    """Returns `relative` under the data folder if it is there, else from the cache."""
    import pooch

    folder = data_folder()
    if folder and (folder / relative).is_file():
        return folder / relative
    cache = cache_folder()
    target = cache / relative
    try:
        pooch.retrieve(url, sha256, target.name, target.parent, progressbar=True)
    except (OSError, ValueError) as error:
        raise DataError(
            f"Could not download {url} ({error}). Put that file at "
            f"{(folder or cache) / relative}, or set {DATA_VARIABLE} to a folder that "
            f"holds {relative}."
        ) from None
    return target


_ABSA_PYTORCH = (
    "https://raw.githubusercontent.com/songyouwei/ABSA-PyTorch/"
    "9a7c6c1c993ad772d5f439d32af4899b6698ea67/datasets/"
)
_URLS = {
    "restaurant14": _ABSA_PYTORCH + "semeval14/",
    "laptop14": _ABSA_PYTORCH + "semeval14/",
    "twitter": _ABSA_PYTORCH + "acl-14-short-data/",
    "mams": "https://raw.githubusercontent.com/siat-nlp/MAMS-for-ABSA/"
    "cddcdb0f423b3fdb2c76b70744737abed3a00d17/data/MAMS-ATSA/raw/",
    "mams-categories": "https://raw.githubusercontent.com/siat-nlp/MAMS-for-ABSA/"
    "cddcdb0f423b3fdb2c76b70744737abed3a00d17/data/MAMS-ACSA/raw/",
    "dmaste": "https://raw.githubusercontent.com/NJUNLP/DMASTE/"
    "1be462cd7dd1479b314cc85234a59e8bc7cdf89b/dataset/",
}
_FILES = Path(__file__).with_name("named_files.csv")
NAMES = (*_URLS, "sample")


def load(name: str) -> tuple[AspectDataset, AspectDataset]:
    """Returns the training and test parts of a named data set.

    Files come from the folder in `KERAS_CABSA_DATA`, or else are downloaded once,
    checked and cached. `sample` is bundled, model-labelled, and no measure of
    accuracy.

    Args:
        name: One of `NAMES`. SemEval's two sets are reported to be for non-commercial
            use, and Twitter states no terms. MAMS is Apache-2.0, and DMASTE is MIT.

    Example:
        >>> train, test = load("sample")
        >>> train.labels
        ('negative', 'neutral', 'positive')
    """
    return load_split(name, "train"), load_split(name, "test")


def load_split(name: str, split: str) -> AspectDataset:
    """Returns one part: "train" or "test".

    Both MAMS sets and DMASTE have "validation". DMASTE's domains without training rows
    are in "unseen-validation" and "unseen-test", and its spacing is restored.

    Args:
        name: One of `NAMES`; `load` gives their terms.
        split: The part.
    """
    if name not in NAMES:
        raise ValueError(f"`name` must be one of {', '.join(NAMES)}, got {name!r}.")
    if name == "sample" and split in ("train", "test"):
        train, test = read(Path(__file__).with_name("sample.txt")).split(0.15)
        return test if split == "test" else train
    listed = csv.DictReader(_FILES.read_text("utf-8").splitlines())
    files = [row for row in listed if row["name"] == name and row["split"] == split]
    if not files:
        raise ValueError(f"{name} has no {split!r} split.")
    parts = []
    for row in files:
        path = fetch(f"{name}/{row['file']}", _URLS[name] + row["file"], row["sha256"])
        # What is left out is known, and is in `dropped`.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*rows left out")
            parts.append(read(path, categories=name.endswith("categories")))
    rows = sum(parts[1:], start=parts[0])
    rows.sources = (name,)
    return rows.with_restored_spacing() if name == "dmaste" else rows
