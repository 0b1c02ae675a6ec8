"""One tar file with the local Neo4j's store and each live cluster's folder."""

import json
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from graphsvc.graph.connection import dump, home, load, own_server, writable_home
from graphsvc.model.errors import ConfigError, InputError
from graphsvc.service.stores.sqlite import HIBERNATION, LOCK, live_folder

FORMAT_VERSION = 1
_MANIFEST, _GRAPH, _LIVE = "graphsvc-backup.json", "neo4j.dump", "live"


def back_up(path: Path) -> bool:
    """Says whether the graph is in it. A server of the user's own is theirs to back up."""
    if path.exists():
        raise InputError("is there already, and was left as it is", str(path))
    with _stopped(path), tempfile.TemporaryDirectory(dir=path.absolute().parent) as folder:
        scratch = Path(folder)
        if not own_server():
            dump(scratch / _GRAPH)
        elif not live_folder().is_dir():
            raise ConfigError(f"{home()} has no live cluster, and your own Neo4j is not dumped")
        (scratch / _MANIFEST).write_text(json.dumps({"version": FORMAT_VERSION}))
        (unfinished := scratch / "backup").touch(0o600)
        with tarfile.open(unfinished, "w", dereference=True) as archive:
            # The manifest is last, so an archive that was cut short lacks it.
            for each in (scratch / _GRAPH, live_folder(), scratch / _MANIFEST):
                if each.exists():
                    archive.add(each, each.name, filter=_unless_hibernation)
        unfinished.rename(path)
    return not own_server()


def restore(path: Path, *, replace: bool) -> bool:
    """Says whether the graph was restored. Nothing is replaced until all of it is unpacked."""
    with _stopped(path), tempfile.TemporaryDirectory(dir=home()) as folder:
        scratch = Path(folder)
        _unpack(path, scratch)
        has_graph = (scratch / _GRAPH).exists()
        if has_graph and own_server():
            raise ConfigError(f"{path} holds a local Neo4j: unset GRAPHSVC_NEO4J_URI to restore it")
        holds_data = live_folder().exists() or (has_graph and (home() / "neo4j" / "data").exists())
        if holds_data and not replace:
            raise ConfigError(f"{home()} holds data; add --replace to put the backup in its place")
        if has_graph:
            load(scratch / _GRAPH)
        if live_folder().exists():
            live_folder().rename(scratch / "replaced")
        if (scratch / _LIVE).exists():
            (scratch / _LIVE).rename(live_folder())
    return has_graph


@contextmanager
def _stopped(path: Path) -> Iterator[None]:
    try:
        with ExitStack() as locks:
            writable_home()
            for lock in live_folder().glob(f"*/{LOCK}"):
                locks.enter_context(FileLock(lock, timeout=0))
            yield
    except Timeout as error:
        cluster = Path(error.lock_file).parent.name
        raise ConfigError(f"the service of cluster {cluster} is running: stop it first") from None
    except OSError as error:
        raise InputError(error.strerror or str(error), str(path)) from error


def _unless_hibernation(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    is_it = member.isfile() and PurePosixPath(member.name).name.lower() == HIBERNATION
    return None if is_it else member


def _unpack(path: Path, scratch: Path) -> None:
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                parts = PurePosixPath(member.name).parts
                if not parts or parts[0] not in (_MANIFEST, _GRAPH, _LIVE) or ".." in parts:
                    raise ValueError(member.name)
                is_wanted = member.isfile() and _unless_hibernation(member)
                if is_wanted and (content := archive.extractfile(member)):
                    target = scratch.joinpath(*parts)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with target.open("wb") as file:
                        shutil.copyfileobj(content, file)
        manifest = (
            json.loads((scratch / _MANIFEST).read_text()) if (scratch / _MANIFEST).exists() else {}
        )
        if manifest["version"] > FORMAT_VERSION:
            raise InputError("was written by a newer graphsvc; upgrade to restore it", str(path))
    except (tarfile.TarError, EOFError, ValueError, KeyError, TypeError):
        raise InputError("is not a whole backup of graphsvc's", str(path)) from None
    for cluster in scratch.glob(f"{_LIVE}/*"):
        cluster.chmod(0o700)
