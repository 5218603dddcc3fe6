"""Trains one run's model."""

import tempfile

import keras_cabsa as cabsa
from study import controls


def create(job, rows, **settings):
    with tempfile.TemporaryDirectory() as adapted:
        if job.model == "bert-ada":
            from keras_cabsa.src.models import creation

            usual = creation.default_backbone(job.model)
            start = settings.get("backbone", usual)
            cabsa.models.adapt_backbone(
                rows, adapted, backbone=start, seed=int(job.seed), verbose=2
            )
            settings["backbone"] = adapted
        return cabsa.models.create(job.model, rows, posce=job.posce != "no", **settings)


def train(
    job, rows, valid, watch, *, epochs=None, batch_size=None, updates=None, **settings
):
    """Returns the model, and the `KeepBest` that chose its epoch.

    Args:
        updates: The epochs after which PosCE updates.
    """
    model, callbacks = create(job, rows, **settings), list(watch)
    epochs = epochs or model.default_epochs
    updates = updates or [cabsa.callbacks.PosCE.default_epoch(epochs)]
    if job.posce != "no":
        callbacks.append(controls.TABLES[job.posce](rows, updates))
    # On the default schedule, runs with and without PosCE choose among the same epochs.
    best = cabsa.callbacks.KeepBest(model.default_monitor, after_epoch=min(updates))
    model.fit(
        rows,
        validation_data=valid,
        epochs=epochs,
        batch_size=batch_size,
        verbose=2,
        callbacks=[*callbacks, best],
    )
    return model, best
