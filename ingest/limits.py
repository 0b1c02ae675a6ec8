"""Every limit on input. Each is far above real use; past one, a `LimitError` is raised."""

MIB = 1 << 20
GIB = 1 << 30

MAX_DOCUMENT_BYTES = 2 * GIB  # a file that is read whole, once unzipped
MAX_LOG_BYTES = 64 * GIB  # a log, which streams
MAX_LINE_BYTES = 1 * MIB  # a longer line of a log is skipped and reported
MAX_NESTING = 200  # XML and YAML; the JSON parser has its own limit of 1,024
MAX_NAME_BYTES = 1000  # of a job, a host or any other name; a key of Neo4j's holds four
MAX_HOSTS = 200_000  # names that one host list, or one topology, expands to
MAX_FILES = 500_000  # in one folder or archive
MAX_ARCHIVE_BYTES = 64 * GIB  # all the members of one archive
MAX_EXPANSION = 500  # unzipped over zipped size; deflate itself ends near 1,030
EXPANSION_ALLOWANCE = 256 * MIB  # anything may unzip to this much
MAX_TIMEOUTS = 10  # how many of its time-outs a source may take over all its pages or exporters
MAX_PROBLEMS = 20  # reported for one file; the rest are counted


def most_unzipped(zipped_bytes: int) -> int:
    return max(EXPANSION_ALLOWANCE, zipped_bytes * MAX_EXPANSION)


def size_text(size: int) -> str:
    return f"{size / GIB:.3g} GiB" if size >= GIB else f"{size / MIB:.3g} MiB"
