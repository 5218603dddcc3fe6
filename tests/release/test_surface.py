"""Whatever a release offered is still offered."""

import functools
import json
from pathlib import Path

import pytest

import keras_cabsa as cabsa
from tests.release import surface

pytestmark = pytest.mark.parametrize(
    "pin", sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem
)


def released(pin, part):
    entries = json.loads(pin.read_bytes()).items()
    prefix = f"{part}: "
    return {k.removeprefix(prefix): v for k, v in entries if k.startswith(prefix)}


def breaks(before, now):
    """Returns the arguments that went, moved, changed their default, or must be given."""
    now = {name: rest for name, *rest in now}
    for name, position, default in before:
        if name not in now:
            yield name
            continue
        new_position, new_default = now.pop(name)
        if position not in (None, new_position) or default not in (
            "required",
            new_default,
        ):
            yield name
    yield from (name for name, (_, default) in now.items() if default == "required")


def test_names_and_their_arguments(pin):
    now = surface.names()
    for name, before in released(pin, "names").items():
        value = functools.reduce(getattr, name.split("."), cabsa)
        if before:  # A method that Keras now provides is not in `now`.
            assert not [*breaks(before, now.get(name) or surface.arguments(value))], name


def test_commands_and_their_flags(pin):
    now = surface.flags()
    for command, before in released(pin, "flags").items():
        assert not [*breaks(before, now[command])], command


@pytest.fixture(scope="module")
def now(tmp_path_factory):
    return surface.output_keys(tmp_path_factory.mktemp("surface"))


def test_output_keys_and_signatures(pin, now):
    for name, before in released(pin, "keys").items():
        assert set(before) <= set(now[name]), name
        assert not name.endswith(" inputs") or before == now[name]
