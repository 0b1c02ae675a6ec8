"""Lists the public surface, as lines of `thing: word word!`. A word with `!` must be given.

To record a release, in `tests/` and with PyTorch installed: `python -m support.surface`.
"""

import argparse
import asyncio
import dataclasses
import inspect
import re
from contextlib import redirect_stdout, suppress
from importlib import import_module
from io import StringIO
from typing import Literal, get_args, get_origin
from unittest.mock import Mock

from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel

from graphsvc.api.schema import schema
from graphsvc.assistant.mcp.server import mcp_server
from graphsvc.assistant.mcp.tools import Tools
from graphsvc.cli.main import COMMANDS, build_parser
from graphsvc.ingest.collect.pushed import PushKind
from graphsvc.model.names import LABELS
from graphsvc.service.config import Config
from graphsvc.sim.__main__ import main as simulate
from graphsvc.web.app import create_app
from support import ROOT

RELEASED = ROOT / "tests/fixtures/released"


def commands():
    for name in COMMANDS:
        yield from _parser(_subcommands(build_parser(name))[name], f"graphsvc {name}")
    with redirect_stdout(StringIO()) as usage, suppress(SystemExit):
        simulate(["--help"])
    yield "python -m graphsvc.sim", sorted(set(re.findall(r"--\w[\w-]*", usage.getvalue())))


def config():
    yield from _section(Config, "")


def routes():
    app = create_app(Mock(config=Config()))
    described = get_openapi(title="graphsvc", version="0", routes=app.routes)["paths"]
    for route in iter_route_contexts(app.routes):
        for method in sorted(route.methods or ["ANY"]):
            given = described.get(route.path, {}).get(method.lower(), {}).get("parameters", [])
            yield f"{method} {route.path}", [_word(p["name"], p["required"]) for p in given]
    yield "kinds of push", get_args(PushKind)


def mcp():
    for tool in asyncio.run(mcp_server(Tools(None, Config(), None)).list_tools()):
        needed = tool.input_schema.get("required", [])
        yield tool.name, [_word(name, name in needed) for name in tool.input_schema["properties"]]


def graph():
    yield "labels of parts", [f"{kind}={label}" for kind, label in LABELS.items()]


def python():
    yield from _imports("graphsvc.client")
    yield from _imports("graphsvc.sim")
    yield from _imports("graphsvc.cli.main", "main")


def probe():
    yield from _imports("graphsvc.probe")
    yield from _imports("graphsvc.probe.inject", "BitFlips")


def released(listing):
    found = {}
    for line in (RELEASED / "surface.txt").read_text("utf-8").splitlines():
        kind, _, rest = line.partition(" ")
        if kind == listing.__name__:
            thing, _, words = rest.partition(":")
            found[thing] = words.split()
    return found


def breaks(old, new):
    """What a user of `old` could do, and cannot with `new`."""
    found = [f"{thing} is gone" for thing in old if thing not in new]
    for thing in (thing for thing in old if thing in new):
        kept = {word.rstrip("!") for word in new[thing]}
        found += [f"{thing} lost {word}" for word in old[thing] if word.rstrip("!") not in kept]
        found += [f"{thing} needs {w}" for w in new[thing] if w[-1] == "!" and w not in old[thing]]
    return found


def _word(name, is_required):
    return f"{name}!" if is_required else name


def _subcommands(parser):
    nested = [each for each in parser._actions if isinstance(each, argparse._SubParsersAction)]
    return nested[0].choices if nested else {}


def _parser(parser, command):
    words = []
    for action in parser._actions:
        if not isinstance(action, argparse._SubParsersAction | argparse._HelpAction):
            names = action.option_strings or [action.dest]
            is_required = action.required and action.nargs != "*"
            words += [_word(name, is_required) for name in names]
            words += [f"{names[-1]}={choice}" for choice in action.choices or ()]
    yield command, words
    for name, nested in _subcommands(parser).items():
        yield from _parser(nested, f"{command} {name}")


def _within(annotation):
    yield annotation
    if get_origin(annotation) is not Literal:
        for each in get_args(annotation):
            yield from _within(each)


def _section(model, path):
    words = []
    for name, field in model.model_fields.items():
        words.append(_word(field.alias or name, field.is_required()))
        inner = list(_within(field.annotation))
        tables = [t for t in inner if get_origin(t) is None and inspect.isclass(t)]
        models = [table for table in tables if issubclass(table, BaseModel)]
        for each in inner:
            if get_origin(each) is Literal:
                words += [f"{name}={choice}" for choice in get_args(each)]
        for table in models:
            kinds = get_args(table.model_fields["kind"].annotation) if len(models) > 1 else [""]
            for kind in kinds:
                yield from _section(table, ".".join(filter(None, (path, name, kind))))
        for table in filter(dataclasses.is_dataclass, tables):
            yield f"[{name}]", [each.name for each in dataclasses.fields(table)]
    yield f"[{path}]", words


def _imports(module_name, *names):
    module = import_module(module_name)
    for name in names or module.__all__:
        value, path = getattr(module, name), f"{module_name}.{name}"
        yield path, list(value) if isinstance(value, dict) else _parameters(value)
        if inspect.isclass(value):
            for member, each in inspect.getmembers(value):
                is_own = member in vars(value) and not inspect.ismemberdescriptor(each)
                if member[0] != "_" and is_own and (callable(each) or isinstance(each, property)):
                    yield f"{path}.{member}", _parameters(each)


def _parameters(value):
    """One that can be given by position is numbered, since its place is public too."""
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return []
    given = [each for each in inspect.signature(value).parameters.values() if each.name != "self"]
    return [
        _word(
            each.name if each.kind >= each.KEYWORD_ONLY else f"{place}.{each.name}",
            each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD),
        )
        for place, each in enumerate(given, 1)
    ]


if __name__ == "__main__":
    lines = [
        " ".join((listing.__name__, f"{thing}:", *words))
        for listing in (commands, config, routes, mcp, graph, python, probe)
        for thing, words in listing()
    ]
    (RELEASED / "surface.txt").write_text("\n".join(lines) + "\n", "utf-8")
    bare = re.sub(r'""".*?"""', "", str(schema), flags=re.DOTALL)
    types = re.split(r"\s+(?=(?:type|interface|enum|input|scalar|union) [A-Z])", bare)
    text = "".join(" ".join(each.split()) + "\n" for each in types if each.strip())
    (RELEASED / "schema.graphql").write_text(text, "utf-8")
