"""The two ways in which `train` trains: with a validation split, or by folds."""

import dataclasses
import hashlib
import shutil
import sys
from pathlib import Path
from typing import Any

import keras_cabsa as cabsa
from keras_cabsa.cli import options

# Fewer validation rows than this can neither fit a temperature nor tell epochs apart.
MIN_TELLING_ROWS = 200


@dataclasses.dataclass
class Job:
    """What to train on which rows, and where to write it."""

    recipe: Any
    rows: Any
    test: Any
    seed: int
    out: Path
    as_preset: bool

    def with_validation(self, share: float) -> None:
        import keras

        training, valid = self.rows.split(share, seed=self.seed)
        is_stored = self.recipe.model not in cabsa.models.NAMES
        keras.utils.set_random_seed(self.seed)
        with options.progress_to_stderr():
            network = self.recipe.build(training)
        epochs = self.recipe.epochs_for(network, training)
        update = cabsa.callbacks.PosCE.default_epoch(epochs)
        update *= self.recipe.updates_posce(network)
        backups = self._backups(share)
        keeps_last = is_stored and len(valid) < MIN_TELLING_ROWS
        best = cabsa.callbacks.KeepBest(
            network.default_monitor,
            after_epoch=epochs - 1 if keeps_last else update,
            folder=backups,
        )
        with options.progress_to_stderr():
            if network.finds_aspects and (count := len(self.rows.unlabelled)):
                print(f"The finder also reads {count:,} rows without a label.")
            before = is_stored and cabsa.evaluation.score(network, self.test or valid)
            if best.finished_epochs:
                print(f"Resuming after epoch {best.finished_epochs}, from {backups}.")
            self.recipe.fit(
                network,
                training,
                seed=self.seed,
                validation_data=valid,
                initial_epoch=best.finished_epochs,
                callbacks=[best],
                verbose=options.verbosity(),
            )
        if network.finds_aspects and len(valid) >= MIN_TELLING_ROWS:
            network.calibrate(valid)
        # A new optimizer has no moments to store. A stored model keeps its own rate.
        optimizer = getattr(network.optimizer, "inner_optimizer", network.optimizer)
        network.compile(
            "auto" if is_stored else optimizer.from_config(optimizer.get_config())
        )
        self._save(network, backups, f"epoch {best.best_epoch or epochs}")
        title = "Validation split" + ", on which the epoch was chosen" * (not keeps_last)
        after = cabsa.evaluation.score(network, self.test or valid)
        print(f"{'Test split' if self.test else title}\n{after}")
        if before:
            print("\nOn the same rows, before and after this training")
            for name, old in before.to_dict().items():
                if name == "accuracy" or name.endswith("_f1"):
                    print(f"{name:15}{old:7.1%} to {getattr(after, name):.1%}")

    def by_folds(self, count: int) -> None:
        backups = self._backups(count)
        with options.progress_to_stderr():
            folds = cabsa.recipes.train_folds(
                self.recipe,
                self.rows,
                folds=count,
                seed=self.seed,
                folder=backups,
                verbose=options.verbosity(),
            )
        self._save(folds.model, backups, f"{len(folds.model.members)} members")
        report = cabsa.evaluation.score_probabilities(
            folds.probabilities, self.rows, folds.model.labels
        )
        print(f"Out of fold: each row by the members that did not train on it\n{report}")
        if self.test:
            report = cabsa.evaluation.score(folds.model, self.test)
            print(f"\nTest split, by all members together\n{report}")

    def _backups(self, split: float) -> Path:
        """Only the same recipe on the same rows may resume a backup."""
        rows = self.rows.examples, self.rows.unlabelled
        run = ascii((self.recipe.identity(), self.seed, split, rows))
        digest = hashlib.sha256(run.encode()).hexdigest()[:8]
        return self.out.with_name(f"{self.out.name}.resume-{digest}")

    def _save(self, network: Any, backups: Path, what: str) -> None:
        (network.save_to_preset if self.as_preset else network.save)(self.out)
        shutil.rmtree(backups)
        print(f"Saved {what} as {self.out}.", file=sys.stderr)
