"""`graphsvc serve`: the live service."""

import argparse
import logging
import sys
from contextlib import ExitStack
from pathlib import Path

from graphsvc.cli.options import add_prometheus
from graphsvc.cli.serving import hosting

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="`graphsvc init` writes one")
    add_prometheus(parser, "watch this server, with no configuration or beside one")
    hosting.add_address_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    with hosting.until_signalled() as pause, ExitStack() as cleanup:
        from graphsvc.graph.connection import connect, ensure_running
        from graphsvc.service.config import load_config
        from graphsvc.service.live import LiveService
        from graphsvc.service.runtime.logs import start_logging
        from graphsvc.service.store_settings import with_store

        config = hosting.at_address(load_config(arguments.config), arguments)
        if arguments.prometheus is not None:
            config = with_store(config, arguments.prometheus)
        listener = cleanup.enter_context(hosting.bound(config.server.host, config.server.port))
        # Notifications link to the port, which the system may have chosen.
        server = config.server.model_copy(update={"port": listener.getsockname()[1]})
        config = config.model_copy(update={"server": server})
        start_logging(config.server.log_level, plain=sys.stderr.isatty())
        live = LiveService(config, cleanup.enter_context(connect()), revive=ensure_running)
        cleanup.callback(live.stop)
        http = cleanup.enter_context(hosting.serving(live, listener))
        live.start()
        url = hosting.url_of(listener)
        log.info("serving cluster %s at %s", config.cluster, url, extra={"url": url})
        if not config.sources:
            log.warning("no source is configured, so only pushes are seen; see `graphsvc init`")
        cleanup.callback(log.info, "stopping")
        while http.is_alive():
            pause(1)
        log.error("the HTTP server has stopped")
        return 1
    return 0
