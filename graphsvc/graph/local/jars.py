"""Neo4j's jars: fetched once per user, and checked against the sums in jars.csv."""

import csv
import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from graphsvc.model.errors import DatabaseError

_TRIES = 3


@dataclass(frozen=True, slots=True)
class Jar:
    group: str
    artifact: str
    version: str
    classifier: str
    size: int
    sha256: str

    @property
    def filename(self) -> str:
        return "-".join(filter(None, (self.artifact, self.version, self.classifier))) + ".jar"


def library() -> Path:
    """The folder that holds exactly the pinned jars, completed if need be."""
    listing = files(__package__).joinpath("jars.csv").read_text(encoding="utf-8")
    jars = [
        Jar(group, artifact, version, classifier, int(size), sha256)
        for group, artifact, version, classifier, size, sha256 in csv.reader(
            listing.splitlines()[1:]
        )
    ]
    cache = Path(os.environ.get("GRAPHSVC_CACHE") or user_cache_path("graphsvc")).expanduser()
    # The whole folder is the class path, so each list of jars has a folder of its own.
    folder = cache.absolute() / f"neo4j-{hashlib.sha256(listing.encode()).hexdigest()[:12]}"
    fetch(jars, folder)
    return folder


def fetch(jars: Sequence[Jar], folder: Path) -> None:
    if not _missing(jars, folder):
        return
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "fetch.lock"):
        partial = folder / "partial"
        partial.mkdir(exist_ok=True)
        try:
            if missing := _missing(jars, folder):
                _fetch_in_parallel(missing, folder, partial)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _missing(jars: Sequence[Jar], folder: Path) -> list[Jar]:
    """A jar gets its name only once its sum is checked, so its size is enough here."""
    paths = ((jar, folder / jar.filename) for jar in jars)
    return [jar for jar, path in paths if not path.is_file() or path.stat().st_size != jar.size]


def _fetch_in_parallel(jars: Sequence[Jar], folder: Path, partial: Path) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    console = Console(stderr=True)
    console.print(f"Fetching Neo4j, once, into {folder}", markup=False, soft_wrap=True)
    pool = ThreadPoolExecutor(8)
    try:
        with Progress(BarColumn(), DownloadColumn(), console=console, redirect_stdout=False) as bar:
            task = bar.add_task("", total=sum(jar.size for jar in jars))
            sizes = {pool.submit(_install, jar, folder, partial): jar.size for jar in jars}
            for future in as_completed(sizes):
                future.result()
                bar.advance(task, sizes[future])
    finally:
        pool.shutdown(cancel_futures=True)


def _install(jar: Jar, folder: Path, partial: Path) -> None:
    own = os.environ.get("GRAPHSVC_NEO4J_JARS")
    for _ in range(_TRIES):
        scratch = Path(tempfile.mkdtemp(dir=partial))
        try:
            path = (
                Path(shutil.copy(Path(own).expanduser() / jar.filename, scratch))
                if own
                else _download(jar, scratch)
            )
        except RuntimeError:  # jgo's message repeats the mirror's address, password included.
            cause = "the repository does not serve it"
        except OSError as error:
            cause = f"{error.strerror} in {own}" if own else error.strerror or type(error).__name__
        else:
            if hashlib.sha256(path.read_bytes()).hexdigest() == jar.sha256:
                path.replace(folder / jar.filename)
                return
            cause = "its SHA-256 sum is wrong"
    raise DatabaseError(
        f"cannot fetch {jar.filename}: {cause}. Try again, or set GRAPHSVC_MAVEN_MIRROR to a "
        "mirror, GRAPHSVC_NEO4J_JARS to a folder of the jars, or GRAPHSVC_NEO4J_URI to a server"
    )


def _download(jar: Jar, scratch: Path) -> Path:
    from jgo.maven import MavenContext

    mirror = os.environ.get("GRAPHSVC_MAVEN_MIRROR", "").rstrip("/")
    maven = MavenContext(
        repo_cache=scratch,
        local_repos=[],
        remote_repos={"mirror": mirror} if mirror else None,
        timeout=60,
    )
    release = maven.project(jar.group, jar.artifact).at_version(jar.version)
    return Path(release.artifact(classifier=jar.classifier).resolve())
