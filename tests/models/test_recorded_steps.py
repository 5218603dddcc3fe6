"""PyTorch's replayed step, with a tape of operations standing in for a CUDA graph."""

import contextlib

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa.src.utils import backends
from tests import tiny

if keras.backend.backend() != "torch":
    pytest.skip("The other backends compile the step", allow_module_level=True)

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from keras_cabsa.src.utils import cuda_graphs


class Tape(TorchDispatchMode):
    """Repeats each operation on the same memory, and runs none of the model's Python."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if not function.is_view:
            self.operations.append((function, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        for function, args, kwargs, result in self.operations:
            again = function(*args, **kwargs)
            for old, new in zip(tree_leaves(result), tree_leaves(again), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


class TapeRecorder:
    warming_up = contextlib.nullcontext

    def __init__(self, model):
        self.model = model
        self.device = model.weights[0].value.device

    def record(self, work):
        # Recording a CUDA graph computes nothing.
        state = self.model.variables + self.model.optimizer.variables
        state += self.model.metrics_variables
        before = [variable.value.detach().clone() for variable in state]
        with Tape() as tape:
            logs = work()
        for variable, value in zip(state, before, strict=True):
            variable.assign(value)
        return tape.replay, logs


class Replays(keras.callbacks.Callback):
    def on_train_end(self, logs=None):
        self.count = getattr(self.model.train_function, "replays", 0)


@pytest.fixture(autouse=True)
def pretend_gpu(monkeypatch):
    if not backends.has_gpu():
        monkeypatch.setattr(backends, "has_gpu", lambda: True)
        monkeypatch.setattr(cuda_graphs, "recorder_for", TapeRecorder)


def new_model(dropout=0.0, **settings):
    keras.utils.set_random_seed(0)
    parts = tiny.backbone("roberta", dropout=dropout)
    settings |= {"training_dtype": "float32", "learning_rate": 0.01}
    return tiny.model("c-roberta", dropout=dropout, **parts | settings)


def fit(model, *callbacks, epochs=2):
    replays = Replays()
    history = model.fit(
        tiny.ROWS, epochs=epochs, callbacks=[*callbacks, replays], verbose=0
    )
    return history.history["loss"], replays.count


class Meddle(keras.callbacks.Callback):
    """Changes the rate after the first epoch, and later restores its weights."""

    def on_epoch_end(self, epoch, logs=None):
        if epoch == 0:
            self.model.optimizer.learning_rate = 0.03
            self.weights = self.model.get_weights()
        if epoch == 2:
            self.model.set_weights(self.weights)


@pytest.mark.filterwarnings("error:The training step cannot")
@pytest.mark.parametrize(
    "settings", [{"posce": True}, {"finder": True, "lora_rank": 2, "weight_decay": 0.1}]
)
def test_replays_train_as_ordinary_steps_do_whatever_callbacks_change(settings):
    def run(run_eagerly):
        model = new_model(**settings)
        model.compile(run_eagerly=run_eagerly)
        callbacks = [Meddle()]
        if model.posce_layers():
            callbacks.append(cabsa.callbacks.PosCE(tiny.ROWS, 2, budget=300, seed=0))
        return *fit(model, *callbacks, epochs=4), model.predict(tiny.ROWS, verbose=0)

    losses, replays, answers = run(False)
    expected_losses, no_replays, expected_answers = run(True)
    assert (replays, no_replays) == (11, 0)
    assert_allclose(losses, expected_losses, rtol=1e-3)
    assert_allclose(answers, expected_answers, atol=5e-3)


def test_each_replay_drops_other_units():
    model = new_model(dropout=0.5)
    model.compile(keras.optimizers.AdamW(0.0))
    replays = Replays()
    history = model.fit(
        tiny.ROWS[:8], epochs=5, shuffle=False, callbacks=[replays], verbose=0
    )
    assert replays.count == 4
    assert len(set(history.history["loss"])) == 5


def test_a_step_that_asks_the_host_trains_as_usual_after_one_warning():
    model = new_model()
    model.compile(cabsa.training.ScheduledAdam(0.01, gradient_accumulation_steps=2))
    with pytest.warns(UserWarning, match="exchanges values with the host") as caught:
        losses, replays = fit(model, epochs=4)
    assert sum("cannot be replayed" in str(each.message) for each in caught) == 1
    assert replays == 0
    assert losses[-1] < losses[0]


def test_a_users_own_train_step_runs_each_time():
    model, steps = new_model(), []
    usual = model.train_step
    model.train_step = lambda data: steps.append(1) or usual(data)
    with pytest.warns(UserWarning, match="its own `train_step`"):
        fit(model)
    assert len(steps) == 6


def test_a_failed_recording_loses_no_step(monkeypatch):
    def fail(self, work):
        raise RuntimeError("This card cannot")

    expected, _ = fit(new_model())
    monkeypatch.setattr(TapeRecorder, "record", fail)
    monkeypatch.setattr(cuda_graphs.CudaRecorder, "record", fail)
    with pytest.warns(UserWarning, match="This card cannot"):
        losses, replays = fit(new_model())
    assert replays == 0
    assert np.allclose(losses, expected, rtol=1e-3)
