"""`graphsvc init`: writes a configuration with every setting in it, commented out."""

import argparse
import shlex
from pathlib import Path

from graphsvc.model.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", default="graphsvc.toml", help="default: graphsvc.toml; - prints it"
    )


def run(arguments: argparse.Namespace) -> int:
    from graphsvc.service.config import template

    if arguments.file == "-":
        print(template(), end="")
        return 0
    try:
        with Path(arguments.file).open("x", encoding="utf-8") as file:
            file.write(template())
    except FileExistsError:
        raise ConfigError(f"{arguments.file} is there already, and was left as it is") from None
    except OSError as error:
        raise ConfigError(f"{arguments.file}: {error.strerror}") from error
    name = shlex.quote(arguments.file)
    print(f"Wrote {name}. List your sources in it, then run: graphsvc serve --config {name}")
    return 0
