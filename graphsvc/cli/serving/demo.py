"""`graphsvc demo`: the whole service, on a simulated cluster in which a cable goes bad."""

import argparse
import os
import shutil
import sys
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from graphsvc.cli.serving import hosting
from graphsvc.graph.connection import home, own_server, starting
from graphsvc.graph.database import Address
from graphsvc.model.errors import ConfigError, InputError, NotFoundError

CLUSTER = "demo"
_FEWEST_GPUS, _MOST_GPUS = 32, 16_384


def add_arguments(parser: argparse.ArgumentParser) -> None:
    hosting.add_address_arguments(parser)
    parser.add_argument("--gpus", type=int, default=1024, metavar="N", help="default: 1024")
    parser.add_argument(
        "--speed",
        type=float,
        default=6,
        metavar="N",
        help="simulated seconds to each real one, once the diagnosis is shown (default: 6)",
    )
    parser.add_argument("--no-browser", action="store_true", help="do not open the web page")


def run(arguments: argparse.Namespace) -> int:
    if not _FEWEST_GPUS <= arguments.gpus <= _MOST_GPUS:
        raise InputError(f"--gpus must be {_FEWEST_GPUS} to {_MOST_GPUS}")
    if not 0.1 <= arguments.speed <= 10_000:
        raise InputError("--speed must be 0.1 to 10000")
    with hosting.until_signalled() as pause, ExitStack() as cleanup:
        print("Everything in this demo is simulated.", flush=True)
        from graphsvc.service.config import Config

        config = hosting.at_address(Config(cluster=CLUSTER), arguments)
        listener = cleanup.enter_context(hosting.bound(config.server.host, config.server.port))
        folder = _own_folder(cleanup)
        print("Starting Neo4j.", flush=True)
        pending = cleanup.enter_context(starting())
        # pandas takes a second to import, and Neo4j can be starting meanwhile.
        from graphsvc.cli.serving.demo_story import Story
        from graphsvc.graph.clusters import drop_cluster
        from graphsvc.service.live import LiveService
        from graphsvc.service.runtime.logs import start_logging

        start_logging("warning", plain=True)
        story = Story(arguments.gpus, folder / "site", arguments.speed)
        database = pending.wait()
        with suppress(NotFoundError):
            drop_cluster(database, CLUSTER)
        config = config.model_copy(update={"sources": [story.site.source]})
        live = LiveService(config, database, clock=story.site.clock, folder=folder / "data")
        cleanup.callback(live.stop, for_good=True)
        story.begin(live)
        cleanup.enter_context(hosting.serving(live, listener))
        url = hosting.url_of(listener)
        print(f"Watch it at {url}/", flush=True)
        if not arguments.no_browser and _has_a_screen():
            webbrowser.open(f"{url}/")
        story.tell(live, _addresses(url, database.address), pause)
    print("\nThe demo has stopped.")
    return 0


def _own_folder(cleanup: ExitStack) -> Path:
    if (home() / "live" / CLUSTER).exists():
        raise ConfigError(f"a cluster of yours is named {CLUSTER}; set another GRAPHSVC_HOME")
    folder = home() / CLUSTER
    try:
        home().mkdir(parents=True, exist_ok=True)
        cleanup.enter_context(FileLock(home() / f"{CLUSTER}.lock", timeout=0))
    except Timeout:
        raise ConfigError("a demo is running already; stop it first") from None
    except OSError as error:
        raise ConfigError(f"{home()}: {error.strerror}; set GRAPHSVC_HOME") from error
    for own in (folder / "site", folder / "data"):
        shutil.rmtree(own, ignore_errors=True)
        cleanup.callback(shutil.rmtree, own, ignore_errors=True)
    return folder


def _has_a_screen() -> bool:
    """Without one, Python would hand the terminal to a text browser."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _addresses(url: str, neo4j: Address) -> str:
    password = "as in GRAPHSVC_NEO4J_PASSWORD" if own_server() else neo4j.password
    return (
        f"Web page       {url}/\n"
        f"GraphQL        {url}/graphql\n"
        f"Neo4j Browser  {neo4j.browser}\n"
        f"               connect to {neo4j.uri}, user {neo4j.user}, password {password}\n"
        f'Ask            graphsvc ask "Why is job 4096 slow?" --cluster {CLUSTER}'
    )
