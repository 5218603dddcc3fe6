"""The rows that a run trains and is scored on."""

import dataclasses
import functools

import keras_cabsa as cabsa

PUBLIC = ("laptop14", "restaurant14", "twitter", "mams")
DEV = "-dev"


@functools.cache
def load(name):
    """Is `datasets.load`, but "NAME-dev" scores on a third of NAME's training rows.

    Recipes are compared there: a validation tenth is too small to tell them apart.
    """
    if not name.endswith(DEV):
        return cabsa.datasets.load(name)
    return cabsa.datasets.load_split(name.removesuffix(DEV), "train").split(1 / 3)


def sentence_key(text):
    """Ignores what differs between the sets' copies of a sentence."""
    for bracket in ("-LRB-", "-RRB-", "-LSB-", "-RSB-", "-LCB-", "-RCB-"):
        text = text.replace(bracket, "")
    return "".join(filter(str.isalnum, text.casefold()))


def without(rows, unseen):
    held = set(map(sentence_key, unseen.texts))
    return rows[[at for at, it in enumerate(rows.texts) if sentence_key(it) not in held]]


def extra_rows(names, *, unseen):
    """Returns other sets' training rows, less the sentences of `unseen` and any test."""
    unseen = sum((load(name)[1] for name in PUBLIC), unseen)
    first, *rest = (without(load(name)[0], unseen) for name in names)
    return sum(rest, first)


def marked(rows, mark):
    """Returns the rows with `mark` written on each side of the aspect."""

    def around(it):
        before = f"{it.text[: it.start]}{mark} "
        text = f"{before}{it.aspect} {mark}{it.text[it.end :]}"
        end = len(before) + len(it.aspect)
        return dataclasses.replace(it, text=text, start=len(before), end=end)

    return cabsa.datasets.AspectDataset(map(around, rows), labels=rows.labels)
