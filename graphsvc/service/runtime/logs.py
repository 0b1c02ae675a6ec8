"""The service's log, on standard error: JSON Lines, or plain lines for a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

_USUAL = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _USUAL},
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class _PlainLines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        text = "".join(each if each.isprintable() else "?" for each in record.getMessage())
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower():<7} {text}"


def start_logging(level: str, *, plain: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_PlainLines() if plain else JsonLines())
    # Libraries stay at warnings: httpx would log each address, and a Slack webhook's is its secret.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("graphsvc").setLevel(level.upper())
    # The driver warns of each retry. The service says once that Neo4j is away.
    logging.getLogger("neo4j").setLevel(logging.CRITICAL)
