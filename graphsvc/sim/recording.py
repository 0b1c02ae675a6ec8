"""Rewrites an incident folder as a site with flawed clocks and scrapes would have recorded it."""

import gzip
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import orjson

from graphsvc.sim.scenario import Recording

Points: TypeAlias = list[tuple[float, str]]

_STAMPS = (
    (re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"), "%Y-%m-%d %H:%M:%S"),
    (re.compile(r"\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}"), "%a %b %d %H:%M:%S %Y"),
)
_ERRORS = re.compile(r"error|downed|carrier_down|XID")
_OLD_POINTS = 10


def record_as(folder: Path, recording: Recording, seed: int) -> None:
    if recording == Recording():
        return
    hosts = sorted(path.name for path in folder.glob("hosts/*"))
    rng = np.random.default_rng(seed)
    drawn = hosts[rng.integers(len(hosts))] if hosts else ""
    host = recording.host or drawn
    exports = sorted(folder.glob("metrics/*.json.gz"))
    if recording.old_export_age:
        old = _read(exports[rng.integers(len(exports))])
        for series in old:
            points = series["values"][:_OLD_POINTS]
            series["values"] = [(time - recording.old_export_age, text) for time, text in points]
        _write(folder / "metrics/old.json.gz", old)
    for path in exports:
        if re.match(recording.metrics, path.name):
            _write(path, list(_scraped(_read(path), recording, host, seed)))
    for path in (*folder.glob("slurm-*.out"), *folder.glob("hosts/*/dmesg.txt")):
        skew = recording.clock_skew if path.parent.name == host else 0.0
        if shift := skew + 3600 * recording.zone_hours:
            path.write_text(_restamped(path.read_text(), shift))
    for path in folder.glob("jobs/*/steps.csv") if recording.clock_skew else ():
        path.write_text("".join(_skewed_steps(path.read_text(), host, recording.clock_skew)))


def _scraped(result: list[Any], recording: Recording, host: str, seed: int) -> Iterator[Any]:
    times = sorted({time for series in result for time, _ in series["values"]})
    for series in result:
        labels = series["metric"]
        target = labels.get("instance", "")
        points: Points = series["values"]
        if recording.frozen_for and target.partition(":")[0] == host:
            points = _frozen(points, times[-1] - recording.frozen_for)
        if recording.hides_zeros and _ERRORS.search(labels["__name__"]):
            points = [(time, text) for time, text in points if float(text)]
        for replica in range(recording.replicas):
            # All of a target's metrics are scraped together, and lost together.
            rng = np.random.default_rng([seed, replica, zlib.crc32(target.encode())])
            if kept := _sampled(points, times, recording, rng):
                named = {"prometheus_replica": str(replica)} if recording.replicas > 1 else {}
                yield {"metric": labels | named, "values": kept}


def _frozen(points: Points, since: float) -> Points:
    last = next((text for time, text in reversed(points) if time <= since), None)
    return [(time, last if last and time > since else text) for time, text in points]


def _sampled(
    points: Points, times: list[float], recording: Recording, rng: np.random.Generator
) -> Points:
    phase, lost = rng.random(), rng.random(len(times)) < recording.lost_share
    scraped = np.ones(len(times), dtype=bool)
    if every := recording.scrape_interval:
        rounds = np.floor((np.array(times) - times[0]) / every + phase)
        scraped = np.diff(rounds, prepend=-1) > 0
    values, kept, newest = dict(points), [], None
    for time, is_due, is_lost in zip(times, scraped, lost, strict=True):
        if is_due:
            newest = None if is_lost else values.get(time)
        is_stored = time <= times[-1] - recording.store_lag
        if newest is not None and is_stored and (is_due or recording.repeats):
            kept.append((time, newest))
    return kept


def _restamped(text: str, seconds: float) -> str:
    for pattern, layout in _STAMPS:

        def later(found: re.Match[str], layout: str = layout) -> str:
            moment = datetime.strptime(found[0], layout).replace(tzinfo=UTC)
            return (moment + timedelta(seconds=seconds)).strftime(layout)

        text = pattern.sub(later, text)
    return text


def _skewed_steps(text: str, host: str, skew: float) -> Iterator[str]:
    header, *rows = (line.split(",") for line in text.splitlines())
    time, place = header.index("time"), header.index("host")
    for row in (header, *rows):
        if row[place] == host:
            row[time] = f"{float(row[time]) + skew:.3f}"
        yield ",".join(row) + "\n"


def _read(path: Path) -> list[Any]:
    result: list[Any] = orjson.loads(gzip.decompress(path.read_bytes()))["data"]["result"]
    return result


def _write(path: Path, result: list[Any]) -> None:
    answer = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    path.write_bytes(gzip.compress(orjson.dumps(answer), compresslevel=1, mtime=0))
