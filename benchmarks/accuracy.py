"""Trains a grid of models, data sets and seeds, and keeps one CSV row a run.

    python benchmarks/accuracy.py --models lstm c-lstm --data laptop14 --posce no yes
    python benchmarks/accuracy.py --study recurrent controls
    python benchmarks/accuracy.py --page

Runs that the CSV holds are skipped, so the same command resumes after a kill.
`--settings` holds arguments of `create`, and those that `recipes.py` names.
"""

import argparse
import itertools
import json
import runpy
import subprocess
import time
from pathlib import Path

import keras
from study import controls, plan, recipes, runs, svm
from study.runs import Job, scores

import keras_cabsa as cabsa

AUDIO_EXAMPLE = Path(__file__).parents[1] / "examples" / "text_audio.py"


class PredictTest(keras.callbacks.Callback):
    """Predicts test at each epoch, out of sight of the callback that chooses one."""

    def __init__(self, test):
        super().__init__()
        self.test, self.predicted = test, []

    def on_epoch_end(self, epoch, logs=None):
        self.predicted.append(self.model.predict(self.test, verbose=0))


def test_scores(test, by_epoch, chosen_epoch):
    """Scores the chosen epoch's label ids, and the best epoch's."""
    truth, predicted = test.label_ids(), by_epoch[chosen_epoch - 1]
    peak = max(by_epoch, key=lambda each: (each == truth).sum())
    row = scores("test", truth, predicted) | scores("best_on_test", truth, peak)
    return row | {"right_on_test": runs.pack(predicted == truth)}


def run_svm(rows, valid, test):
    model = svm.train(rows, valid)
    row = scores("valid", valid.label_ids(), model.predict(list(valid)))
    if test is None:
        return row
    return row | test_scores(test, [model.predict(list(test))], 1)


def run(job, *, screen, keep):
    keras.utils.set_random_seed(int(job.seed))
    settings = json.loads(job.settings)
    rows, test = cabsa.datasets.load(job.data)
    if job.model in plan.AUDIO:
        rows, test = map(runpy.run_path(str(AUDIO_EXAMPLE))["with_speech"], (rows, test))
    rows, valid = rows.split(0.1, seed=int(job.seed))
    if job.model == "svm":
        return run_svm(rows, valid, None if screen else test)
    watch = PredictTest(test)
    model, best = recipes.train(job, rows, valid, [] if screen else [watch], **settings)
    if keep:
        model.compile()
        model.save(keep / f"{'-'.join(job[:4])}.keras")
    finished = len(model.history.epoch)
    epoch = best.best_epoch
    row = {"epochs": finished, "chosen_epoch": epoch}
    for name in ("accuracy", "macro_f1", "loss"):
        row[f"valid_{name}"] = f"{best.history[epoch - 1][f'val_{name}']:.4f}"
    if screen:
        return row
    return row | test_scores(
        test, [each.argmax(axis=1) for each in watch.predicted], epoch
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", default=[])
    parser.add_argument("--data", nargs="+", default=["restaurant14"])
    tables = ["no", *controls.TABLES]
    parser.add_argument("--posce", nargs="+", choices=tables, default=["no"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--settings", type=json.loads, default={}, help="JSON")
    parser.add_argument("--study", nargs="+", choices=plan.PARTS, default=[])
    parser.add_argument("--screen", action="store_true", help="leave test unseen")
    parser.add_argument("--results", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder for the trained models")
    parser.add_argument("--page", action="store_true", help="write results/README.md")
    options = parser.parse_args()
    if options.page and options.results:
        parser.error("--page writes its tables from the study's own CSV, not --results")
    results = options.results or (runs.SCREENING if options.screen else runs.RESULTS)
    grid = itertools.product(options.seeds, options.data, options.models, options.posce)
    jobs = [Job.of(m, d, p, seed, **options.settings) for seed, d, m, p in grid]
    git = ["git", "-C", Path(__file__).parent, "rev-parse", "--short", "HEAD"]
    commit = subprocess.check_output(git, text=True).strip()
    for job in itertools.chain(jobs, *map(plan.PARTS.get, options.study)):
        if job not in runs.read(results):
            print(*job, flush=True)
            started = time.time()
            row = run(job, screen=options.screen, keep=options.keep)
            row |= {"seconds": round(time.time() - started), "commit": commit}
            runs.append(results, job._asdict() | row)
            keras.utils.clear_session()
    if options.page:
        from study import results_page

        results_page.write(runs.read(runs.RESULTS), runs.read(runs.SCREENING))


if __name__ == "__main__":
    main()
