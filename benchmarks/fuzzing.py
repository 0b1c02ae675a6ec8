"""Feeds the project's own parsers with damaged copies of the fixtures and of a simulated incident.

    python benchmarks/fuzzing.py [--seconds 300] [--seed 0] [--keep FOLDER]

Each copy is read as `graphsvc diagnose` reads a file. It may be refused with an `InputError`. Any
other error is a find, and so is a read that takes over two seconds. Times are CPU seconds.
"""

import argparse
import gzip
import io
import json
import logging
import pickle
import random
import re
import signal
import sys
import tarfile
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from pathlib import Path

from graphsvc.ingest.collect.files import read_paths
from graphsvc.ingest.document import document_from_path
from graphsvc.ingest.past_faults import parse_past_faults
from graphsvc.ingest.saved import dump_records
from graphsvc.model.errors import InputError
from graphsvc.sim import Fault, Scenario, write_incident

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
SLOW_S = 2.0
LARGEST_SEED = 6000
TOKENS = re.compile(rb'("[^"\n]*"|\d+|[A-Za-z_]+|\n)')
ODD = [
    *(b"", b" ", b"\n", b"\r", b"\0", b"\xff", b'"', b"\\", b",", b"[", b"]", b"{", b"}", b"="),
    *(b"0", b"-1", b"00", b"13", b"99", b"1.5", b".", b"1e999", b"NaN", b"inf", b"9" * 20),
    *(b"9" * 400, b"9" * 5000, b"null", b"true", b"[]", b"{}", b'""', b'"\\udce9"', b"[[1]]"),
    *("²".encode(), "٣".encode(), "İ".encode(), b"n[1-3]", b"a" * 30_000, b" " * 30_000),
]
ODD_JSON = [None, True, 0, -1, 2**70, 1e308, "", "x", "²", "\udce9", [], [None], [[]], {}, {"a": 1}]


class TooSlow(BaseException):
    """No parser's `except Exception` can catch it."""


class Reraise(logging.Handler):
    """`parse` turns a parser's own error into a refusal, and logs it."""

    def emit(self, record: logging.LogRecord) -> None:
        assert record.exc_info and record.exc_info[1]
        raise record.exc_info[1]


def seeds(scratch: Path) -> dict[str, bytes]:
    write_incident(Scenario(32, faults=[Fault("gpu_failure", onset=30)], duration=90), scratch)
    folders = [FIXTURES / name for name in ("hardware", "jobs", "torchrun", "fleet")]
    found = {p.name: p.read_bytes() for folder in folders for p in sorted(folder.iterdir())}
    simulated = {p.parent.name + p.suffix: p for p in sorted(scratch.glob("*/**/*.*"))}
    simulated |= {p.name: p for p in sorted(scratch.glob("*.*"))}
    found |= {f"sim-{name}": _shortened(path.read_bytes()) for name, path in simulated.items()}
    metrics = 'DCGM_FI_DEV_GPU_TEMP{gpu="0",UUID="GPU-1",Hostname="n1"} 61 1790000000000\n'
    xid = {"kind": "xid", "gpu": 0, "code": 79, "time": 1790000000, "text": "fell off"}
    report = {"host": "n1", "time": 1790000000, "metrics": metrics, "events": [xid]}
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr(zipfile.ZipInfo("steps.csv"), found["steps.csv"])
    with tarfile.open(fileobj=tarred, mode="w") as archive:
        (member := tarfile.TarInfo("steps.csv")).size = len(found["steps.csv"])
        archive.addfile(member, io.BytesIO(found["steps.csv"]))
    listed = [FIXTURES / "jobs" / "squeue.json", FIXTURES / "hardware" / "ibnetdiscover.txt"]
    return found | {
        "scrape.prom": f"# TYPE DCGM_FI_DEV_GPU_TEMP gauge\n{metrics}".encode(),
        "agent.json": json.dumps(report).encode(),
        "saved.json": dump_records(read_paths(listed).records),
        "trace.pickle": pickle.dumps(json.loads(found["flight-recorder.json"]), 2),
        "steps.csv.gz": gzip.compress(found["steps.csv"], mtime=0),
        "case.zip": zipped.getvalue(),
        "case.tar": tarred.getvalue()[:2048],
    }


def _shortened(data: bytes) -> bytes:
    def short(value: object) -> object:
        if isinstance(value, dict):
            return {key: short(each) for key, each in value.items()}
        return list(map(short, value[:3])) if isinstance(value, list) else value

    try:
        return json.dumps(short(json.loads(data)), separators=(",", ":")).encode()
    except ValueError:
        return data[: data.rfind(b"\n", 0, LARGEST_SEED) + 1 or None]


def damaged(data: bytes, others: list[bytes], rng: random.Random) -> bytes:
    if data.lstrip().startswith((b"{", b"[")) and rng.random() < 0.6:
        try:
            return json.dumps(_with_odd_value(json.loads(data), rng)).encode()
        except ValueError:
            pass
    pieces = TOKENS.split(data)
    for _ in range(rng.choice((1, 1, 2, 4))):
        at, way = rng.randrange(len(pieces)), rng.random()
        span = slice(at, at + rng.randrange(1, 40))
        if way < 0.6:
            pieces[at | 1 if at | 1 < len(pieces) else at] = rng.choice(ODD)
        elif way < 0.7:
            pieces[at] = rng.randbytes(len(pieces[at]) or 1)
        elif way < 0.8:
            pieces[span] = [b""]
        elif way < 0.9:
            pieces[span] = pieces[span] * rng.choice((2, 2, 50))
        elif way < 0.95:
            pieces[at] = b"\n" + rng.choice(rng.choice(others).split(b"\n")) + b"\n"
        else:
            del pieces[at + 1 :]
    return b"".join(pieces)


def _with_odd_value(value: object, rng: random.Random) -> object:
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice(ODD_JSON)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = _with_odd_value(value[key], rng)
    return value


def outcome(path: Path) -> str:
    def too_slow(*_: object) -> None:
        raise TooSlow

    signal.signal(signal.SIGPROF, too_slow)
    signal.setitimer(signal.ITIMER_PROF, SLOW_S)
    try:
        if path.name == "faults.csv":
            parse_past_faults(document_from_path(path))
        else:
            read_paths([path])
    except InputError:
        return "refused"
    except (Exception, TooSlow) as error:
        ours = [f for f in traceback.extract_tb(error.__traceback__) if "ingest" in f.filename]
        place = "/".join(Path(ours[-1].filename).parts[-2:])
        return f"{type(error).__name__} at {place}:{ours[-1].lineno}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "read"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=300, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the input of each find")
    arguments = parser.parse_args()
    log = logging.getLogger("graphsvc.ingest.read")
    log.setLevel(logging.DEBUG)
    log.addHandler(Reraise())
    warnings.simplefilter("ignore")
    rng, counts = random.Random(arguments.seed), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        sound = seeds(Path(scratch, "simulated"))
        folder = Path(scratch, "hosts", "n1")
        folder.mkdir(parents=True)
        end = time.process_time() + arguments.seconds
        while time.process_time() < end:
            name = rng.choice(list(sound))
            (folder / name).write_bytes(data := damaged(sound[name], list(sound.values()), rng))
            counts[found := outcome(folder / name)] += 1
            if found not in ("read", "refused") and counts[found] == 1:
                print(f"{len(counts)}-{name}: {found}", flush=True)
                if arguments.keep:
                    arguments.keep.mkdir(parents=True, exist_ok=True)
                    (arguments.keep / f"{len(counts)}-{name}").write_bytes(data)
    total, read, refused = counts.total(), counts.pop("read", 0), counts.pop("refused", 0)
    print(f"{total:,} copies of {len(sound)} files: {read:,} read, {refused:,} refused, ", end="")
    print(f"{counts.total():,} finds at {len(counts)} places")
    return 1 if counts else 0


if __name__ == "__main__":
    sys.exit(main())
