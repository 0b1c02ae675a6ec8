"""`graphsvc init`: writes a configuration with every setting in it, commented out."""

import argparse
import shlex
from pathlib import Path

from graphsvc.cli.options import add_prometheus
from graphsvc.model.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", default="graphsvc.toml", help="default: graphsvc.toml; - prints it"
    )
    add_prometheus(parser, "fill in the settings for this server")


def run(arguments: argparse.Namespace) -> int:
    from graphsvc.service.config import template

    text, to_do = template(), "List your sources in it, then run"
    if arguments.prometheus is not None:
        from graphsvc.service.store_settings import template_for

        text, to_do = template_for(arguments.prometheus), "Now run"
    if arguments.file == "-":
        print(text, end="")
        return 0
    try:
        with Path(arguments.file).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise ConfigError(f"{arguments.file} is there already, and was left as it is") from None
    except OSError as error:
        raise ConfigError(f"{arguments.file}: {error.strerror}") from error
    name = shlex.quote(arguments.file)
    print(f"Wrote {name}. {to_do}: graphsvc serve --config {name}")
    return 0
