"""Java's options for a server that will run for seconds, and spend them loading and compiling."""

import hashlib
import os
import secrets
from pathlib import Path

# Without its optimising compiler Java keeps room for only 48 MB of code, which Neo4j outgrows.
QUICK_COMPILER = ("-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=240m")
_DUMP = "-XX:ArchiveClassesAtExit="


def brief_options(java_version: bytes, library: Path) -> list[str]:
    """The first such server leaves an archive of its classes, which later ones start from."""
    options = [*QUICK_COMPILER, "-Xlog:cds*=off"]
    if b"sharing" not in java_version:  # the archive builds on one that comes with Java
        return options
    jars = [(jar.name, jar.stat().st_mtime_ns) for jar in library.glob("*.jar")]
    mark = hashlib.sha256(repr((java_version, library, jars)).encode()).hexdigest()[:12]
    stem = library.parent / f"classes-{mark}"
    for archive in stem.parent.glob(f"{stem.name}.*.jsa"):
        # Java does without an archive that is damaged, but crashes on one that is cut short.
        if archive == _named_by_size(archive):
            return [*options, f"-XX:SharedArchiveFile={archive}", "-XX:+VerifySharedSpaces"]
    if os.access(stem.parent, os.W_OK):
        options.append(f"{_DUMP}{stem}.{secrets.token_hex(4)}.new")
    return options


def keep_archive(command: list[str], status: int, *, has_started: bool) -> None:
    """After a server has ended. An archive gets its name only if it lacks nothing."""
    for draft in (Path(each.removeprefix(_DUMP)) for each in command if each.startswith(_DUMP)):
        if has_started and status == 0 and draft.exists():
            for outdated in set(draft.parent.glob("classes-*")) - {draft}:
                outdated.unlink(missing_ok=True)
            draft.replace(_named_by_size(draft))
        draft.unlink(missing_ok=True)


def _named_by_size(file: Path) -> Path:
    return file.with_name(f"{file.name.partition('.')[0]}.{file.stat().st_size}.jsa")
