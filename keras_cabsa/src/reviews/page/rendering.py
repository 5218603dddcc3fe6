"""Fills the page's templates. Jinja escapes every value, so a review stays text."""

import base64
import functools
import hashlib
import re
import urllib.parse
from pathlib import Path
from typing import Any

import jinja2

import keras_cabsa
from keras_cabsa.src.reviews.page.content import content_of
from keras_cabsa.src.reviews.page.explorer_data import packed

_HERE = Path(__file__).parent
# Each module comes after those that it imports.
_MODULES = (
    "elements",
    "data",
    "views",
    "files",
    "codebook",
    "recount",
    "corrections",
    "listing",
    "main",
)


def render(summary: Any, *, whole_page: bool) -> str:
    """Returns the page, or for a notebook its summary without the script."""
    style = (_HERE / "templates/report.css").read_text("utf-8")
    values = content_of(summary) | {"style": style, "version": keras_cabsa.__version__}
    if not whole_page:
        return _templates().get_template("notebook.html").render(values)
    script = _script()
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'"
    )
    page = _templates().get_template("page.html")
    data = packed(summary)
    digest = hashlib.sha256(data.encode()).hexdigest()
    return page.render(values, script=script, policy=policy, data=data, digest=digest)


def _script() -> str:
    """Joins the modules into one, since the page may fetch nothing."""
    code = "\n".join((_HERE / f"script/{x}.js").read_text("utf-8") for x in _MODULES)
    return re.sub(r"(?m)^import [^;]+;\n|^export ", "", code)


def _hash(code: str) -> str:
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest())
    return f"'sha256-{digest.decode()}'"


def _address(**filters: Any) -> str:
    """Returns the address of the reviews that pass some filters."""
    given = {name: value for name, value in filters.items() if value is not None}
    return "#reviews?" + urllib.parse.urlencode(given, errors="replace")


def _counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.02 or 0.99 < share < 1 else f"{share:.0%}"


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["address"] = _address
    environment.filters |= {
        "count": "{:,}".format,
        "counted": _counted,
        "percent": _percent,
        "day": lambda day: f"{day.day} {day:%b %Y}",
    }
    return environment
