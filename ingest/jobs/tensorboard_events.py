"""TensorBoard's event files, through TensorBoard's own reader."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from graphsvc.ingest.jobs.tracked import Scalar, parsed_scalars
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.timestamps import from_epoch
from graphsvc.model.errors import InputError


def _scalars(path: Path) -> Iterator[Scalar]:
    """A file that is cut short, or damaged, is read as far as it goes."""
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
    from tensorboard.util.tensor_util import make_ndarray

    for event in LegacyEventFileLoader(str(path)).Load():
        for value in event.summary.value:
            if value.HasField("simple_value"):
                yield event.step, from_epoch(event.wall_time), value.tag, value.simple_value
            elif value.metadata.plugin_data.plugin_name == "scalars":
                number = float(make_ndarray(value.tensor).item())
                yield event.step, from_epoch(event.wall_time), value.tag, number


def _parse(document: Document) -> Parsed:
    # The reader takes only a path, and ours may be in an archive, zipped or sent to a worker.
    with TemporaryDirectory(prefix="graphsvc-") as folder:
        path = Path(folder, "events")
        path.write_bytes(document.raw())
        try:
            scalars = list(_scalars(path))
        except ImportError:
            cause = "reading TensorBoard's files needs `pip install 'graphsvc[tensorboard]'`"
            raise InputError(cause, document.origin.file) from None
    return parsed_scalars(SOURCE.format, scalars, document.origin)


SOURCE = Source(
    "tensorboard-events", lambda document: b"brain.Event:" in document.start[:64], _parse
)
