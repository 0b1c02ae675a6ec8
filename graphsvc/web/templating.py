"""Renders the templates. Everything that they are given is escaped."""

from typing import Any

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined

from graphsvc import __version__
from graphsvc.model import names, times
from graphsvc.web import wording


def render(template: str, **context: Any) -> bytes:
    # A name read from a file may hold a lone surrogate.
    return _environment.get_template(template).render(context).encode(errors="replace")


def _as_json(value: Any) -> str:
    """Unlike `tojson`, this is escaped as any text is, and so is safe in an attribute."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()


_environment = Environment(
    loader=PackageLoader("graphsvc.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals["version"] = __version__
_environment.filters |= {
    each.__name__: each
    for each in (
        wording.amount,
        wording.count,
        wording.deed_text,
        wording.harm,
        wording.moment,
        wording.money,
        wording.part_kind,
        wording.part_label,
        wording.percent,
        wording.quantity,
        wording.sentence,
        wording.words,
        times.clock,
        times.duration,
        names.id_of,
        names.kind_of,
    )
}
_environment.filters["json"] = _as_json
