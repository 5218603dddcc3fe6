"""Trains on a few labelled sentences: from a ready model, from scratch, and with SetFit.

    python benchmarks/few_shot.py --start reviews-small scratch
    python benchmarks/few_shot.py --start setfit  # Needs `pip install setfit spacy`.
    python benchmarks/few_shot.py --start reviews-small --screen --set learning_rate=3e-4

Ours are runs of `keras-cabsa train` with its defaults. Each run is a line of the results
file, so a killed study resumes, and the table is printed from that file. `--screen`
scores on training sentences that no run learns from, and leaves the test sets unseen.
"""

import argparse
import contextlib
import csv
import io
import itertools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, f1_score

import keras_cabsa as cabsa

RESULTS = Path(__file__).with_name("results") / "few_shot.csv"
KEY = ["data", "start", "texts", "draw", "settings"]
SCORES = ["accuracy", "macro_f1", "other_accuracy", "other_joint_f1", "other_triplet_f1"]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
OTHER_REVIEWS = 0.08
SETFIT_BATCH_SIZE = 16


def drawn(rows, count, draw):
    """Returns the rows of `count` sentences. A larger draw holds each smaller one."""
    wanted = set(np.random.default_rng(draw).permutation(rows.sentences)[:count])
    return rows[[at for at, text in enumerate(rows.texts) if text in wanted]]


def trained(rows, start, options):
    from keras_cabsa.src import cli

    if start == "scratch":
        options = [*options, "--model", "c-roberta", "--backbone", f"hf://{ENCODER}"]
    else:
        options = [*options, "--from", start]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.csv")
        out = Path(folder, "preset")
        rows.to_frame().to_csv(file, index=False)
        line = ["train", str(file), "--out", str(out), "--as-preset", *options]
        with contextlib.redirect_stdout(io.StringIO()):
            cli.app(line, standalone_mode=False)
        return cabsa.models.load(out)


def our_scores(model, test, others):
    """Scores the labels of `test`, and a finder's findings in other domains too."""
    own = cabsa.evaluation.score_probabilities(model.predict(test, verbose=0), test)
    values = [own.accuracy, own.macro_f1]
    if model.finds_aspects:
        rest = cabsa.evaluation.score(model, others)
        values += [rest.accuracy, rest.joint_f1, rest.triplet_f1]
    return values


def setfit_scores(rows, test, seed, max_steps):
    """Trains and scores SetFit's polarity model, with its defaults but for the steps.

    Its one epoch is every pair of rows, or over 10,000 steps at 400 sentences.
    """
    import spacy
    from datasets import Dataset
    from setfit import PolarityModel, Trainer, TrainingArguments

    model = PolarityModel.from_pretrained(ENCODER)
    tokenize = spacy.blank("en")

    def prompts(examples):
        documents = [tokenize(row.text) for row in examples]
        spans = [
            document.char_span(row.start, row.end, alignment_mode="expand")
            for document, row in zip(documents, examples, strict=True)
        ]
        aspects = [[slice(span.start, span.end)] for span in spans]
        return list(model.prepend_aspects(documents, aspects))

    labels = rows.label_ids()
    # An epoch holds as many pairs of one label as of two, by repeating the rarer kind.
    alike = sum(count * (count + 1) // 2 for count in np.bincount(labels))
    unlike = len(rows) * (len(rows) + 1) // 2 - alike
    is_long = 2 * max(alike, unlike) > max_steps * SETFIT_BATCH_SIZE
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder,
            batch_size=SETFIT_BATCH_SIZE,
            max_steps=max_steps if is_long else -1,
            seed=seed,
            save_strategy="no",
            report_to="none",
            show_progress_bar=False,
        )
        data = Dataset.from_dict({"text": prompts(rows), "label": labels})
        Trainer(model, arguments, train_dataset=data).train()
    predicted = model.predict(prompts(test), as_numpy=True)
    truth = test.label_ids(rows.labels)
    return [accuracy_score(truth, predicted), f1_score(truth, predicted, average="macro")]


def run(name, start, count, draw, arguments):
    """Returns the scores of one run, in the order of `SCORES`."""
    train, test = (part.with_restored_spacing() for part in cabsa.datasets.load(name))
    train, held_out = train.split(0.3)
    test = held_out if arguments.screen else test
    if start == "setfit":
        rows = drawn(train, count, draw)
        return setfit_scores(rows, test, draw, arguments.setfit_steps)
    if count:
        options = ["--seed", str(draw)]
        for assignment in arguments.set:
            options += ["--set", assignment]
        model = trained(drawn(train, count, draw), start, options)
    else:
        model = cabsa.models.load(start)
    split = "unseen-validation" if arguments.screen else "unseen-test"
    _, others = cabsa.datasets.load_split("dmaste", split).split(OTHER_REVIEWS)
    return our_scores(model, test, others)


def print_table(results):
    runs = pd.read_csv(results).fillna({"settings": ""})
    groups = runs.groupby(["data", "start", "settings", "texts"])
    table = (100 * groups[SCORES].mean()).round(1)
    print(table.assign(draws=groups.size()).to_string(na_rep=""))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--start", nargs="+", default=[])
    parser.add_argument("--data", nargs="+", default=["laptop14", "restaurant14"])
    parser.add_argument("--texts", nargs="+", type=int, default=[0, 25, 100, 400])
    parser.add_argument("--draws", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--setfit-steps", type=int, default=100)
    parser.add_argument("--screen", action="store_true")
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    if not arguments.results.exists():
        arguments.results.write_text(",".join(KEY + SCORES) + "\n")
    lines = arguments.results.read_text().splitlines()
    done = [row[: len(KEY)] for row in csv.reader(lines)]
    for draw, start, name, count in itertools.product(
        arguments.draws, arguments.start, arguments.data, arguments.texts
    ):
        if not count and (draw or start in ("scratch", "setfit")):
            continue
        settings = list(arguments.set)
        if start == "setfit":
            settings = [f"max_steps={arguments.setfit_steps}"]
        if arguments.screen:
            settings.append("screen")
        key = [name, Path(start).name, str(count), str(draw), " ".join(settings)]
        if key in done:
            continue
        scores = [f"{score:.4f}" for score in run(name, start, count, draw, arguments)]
        with arguments.results.open("a", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(key + scores)
    print_table(arguments.results)


if __name__ == "__main__":
    main()
