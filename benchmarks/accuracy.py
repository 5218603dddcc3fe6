"""Trains a grid of models, data sets and seeds, and keeps one CSV row a run.

    python benchmarks/accuracy.py --models lstm c-lstm --data laptop14 --posce no yes
    python benchmarks/accuracy.py --study recurrent controls
    python benchmarks/accuracy.py --page

Runs that the CSV holds are skipped, so the same command resumes after a kill.
`--settings` holds arguments of `create`, and those that `train` names.
"""

import argparse
import itertools
import json
import runpy
import subprocess
import tempfile
import time
from pathlib import Path

import controls
import keras
import runs
import study
import svm
from runs import Job
from sklearn import metrics

import keras_cabsa as cabsa

AUDIO_EXAMPLE = Path(__file__).parents[1] / "examples" / "text_audio.py"


class PredictTest(keras.callbacks.Callback):
    """Predicts test at each epoch, out of sight of the callback that chooses one."""

    def __init__(self, test):
        super().__init__()
        self.test, self.predicted = test, []

    def on_epoch_end(self, epoch, logs=None):
        self.predicted.append(self.model.predict(self.test, verbose=0).argmax(axis=1))


def train(job, rows, valid, watch, *, epochs=None, updates=None, smoothing=0, **settings):
    """Returns the model and its `KeepBest`. `updates` lists PosCE's epochs."""
    with tempfile.TemporaryDirectory() as adapted:
        if job.model == "bert-ada":
            start = {"backbone": settings["backbone"]} if "backbone" in settings else {}
            cabsa.models.adapt_backbone(rows, adapted, seed=int(job.seed), **start)
            settings["backbone"] = adapted
        model = cabsa.models.create(job.model, rows, posce=job.posce != "no", **settings)
    if smoothing:
        model.compile(model.optimizer, cabsa.training.SmoothedCrossentropy(smoothing))
    epochs = epochs or model.default_epochs
    updates = updates or [cabsa.callbacks.PosCE.default_epoch(epochs)]
    # With or without PosCE, the choice is among the same epochs.
    best = cabsa.callbacks.KeepBest(model.default_monitor, after_epoch=min(updates))
    posce = [controls.TABLES[job.posce](rows, updates)] if job.posce != "no" else []
    callbacks = [*watch, *posce, best]
    model.fit(rows, validation_data=valid, epochs=epochs, callbacks=callbacks, verbose=2)
    return model, best


def scores(prefix, truth, predicted):
    macro_f1 = metrics.f1_score(truth, predicted, average="macro")
    return {
        f"{prefix}_accuracy": f"{metrics.accuracy_score(truth, predicted):.4f}",
        f"{prefix}_macro_f1": f"{macro_f1:.4f}",
    }


def test_scores(test, by_epoch, chosen_epoch):
    truth, predicted = test.label_ids(), by_epoch[chosen_epoch - 1]
    peak = max(by_epoch, key=lambda each: (each == truth).sum())
    row = scores("test", truth, predicted) | scores("best_on_test", truth, peak)
    return row | {"right_on_test": runs.pack(predicted == truth)}


def run(job, *, screen, keep):
    keras.utils.set_random_seed(int(job.seed))
    rows, test = cabsa.datasets.load(job.data)
    if job.model in study.AUDIO:
        rows, test = map(runpy.run_path(str(AUDIO_EXAMPLE))["with_speech"], (rows, test))
    rows, valid = rows.split(0.1, seed=int(job.seed))
    if job.model == "svm":
        model = svm.train(rows, valid)
        row = scores("valid", valid.label_ids(), model.predict(list(valid)))
        return row if screen else row | test_scores(test, [model.predict(list(test))], 1)
    watch = PredictTest(test)
    settings = json.loads(job.settings)
    model, best = train(job, rows, valid, [] if screen else [watch], **settings)
    if keep:
        model.compile()
        model.save(keep / f"{'-'.join(job[:4])}.keras")
    chosen = best.history[best.best_epoch - 1]
    row = {"epochs": best.finished_epochs, "chosen_epoch": best.best_epoch}
    for name in ("accuracy", "macro_f1", "loss"):
        row[f"valid_{name}"] = f"{chosen[f'val_{name}']:.4f}"
    return row if screen else row | test_scores(test, watch.predicted, best.best_epoch)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", default=[])
    parser.add_argument("--data", nargs="+", default=["restaurant14"])
    tables = ["no", *controls.TABLES]
    parser.add_argument("--posce", nargs="+", choices=tables, default=["no"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--settings", type=json.loads, default={}, help="JSON")
    parser.add_argument("--study", nargs="+", choices=study.PARTS, default=[])
    parser.add_argument("--screen", action="store_true", help="leave test unseen")
    parser.add_argument("--results", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder for the trained models")
    parser.add_argument("--page", action="store_true", help="write docs/results.md")
    options = parser.parse_args()
    results = options.results or (runs.SCREENING if options.screen else runs.RESULTS)
    grid = itertools.product(options.seeds, options.data, options.models, options.posce)
    jobs = [Job.of(m, d, p, seed, **options.settings) for seed, d, m, p in grid]
    git = ["git", "-C", Path(__file__).parent, "rev-parse", "--short", "HEAD"]
    commit = subprocess.check_output(git, text=True).strip()
    for job in itertools.chain(jobs, *map(study.PARTS.get, options.study)):
        if job not in runs.read(results):
            print(*job, flush=True)
            started = time.time()
            row = run(job, screen=options.screen, keep=options.keep)
            row |= {"seconds": round(time.time() - started), "commit": commit}
            runs.append(results, job._asdict() | row)
            keras.utils.clear_session()
    if options.page:
        import results_page

        tested = runs.RESULTS if options.screen else results
        screened = results if options.screen else runs.SCREENING
        results_page.write(runs.read(tested), runs.read(screened))


if __name__ == "__main__":
    main()
