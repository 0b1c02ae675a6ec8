"""Puts jobs, parts and incidents into English or Chinese words."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from typing import Literal

from graphsvc.assistant.periods import Period
from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.ingest.hostlist import compress_hostlist
from graphsvc.model import names
from graphsvc.model.messages import Language, Message, place, say
from graphsvc.model.report import PartWarning
from graphsvc.model.signals import SIGNALS
from graphsvc.service.views import Job, StoredIncident

_TEXT = files("graphsvc.assistant").joinpath("chinese.toml").read_text("utf-8")
_WORDS: dict[str, str] = tomllib.loads(_TEXT)["words"]
_HAN = r"[\u4e00-\u9fff，。：；（）、]"
_MOST_HOSTS = 16


def compressed(parts: list[str]) -> list[str]:
    """As `n[01-04]` and `gpu/n01/[0-7]`, where that is shorter."""
    hosts = [names.id_of(part) for part in parts if part.startswith("host/")]
    gpus: dict[str, list[str]] = defaultdict(list)
    for part in parts:
        if part.startswith("gpu/"):
            gpus[names.owner_of(part)].append(names.local_of(part))
    listed = [compress_hostlist(hosts)] if len(hosts) > _MOST_HOSTS else sorted(hosts)
    listed += [
        names.gpu(host, compress_hostlist(f"#{n}" for n in own).replace("#", ""))
        for host, own in sorted(gpus.items())
    ]
    return listed + [part for part in parts if not part.startswith(("host/", "gpu/"))]


@dataclass(frozen=True, slots=True)
class Voice:
    """Called with a sentence in both languages, it gives the one that is wanted."""

    language: Language

    def __call__(self, english: str, chinese: str) -> str:
        if self.language == "en":
            return english
        # A name needs spaces around it only where it begins or ends in Latin letters.
        return re.sub(
            rf"(?<={_HAN}) (?={_HAN})|(?<=[，。：；（、]) | (?=[，。：；）、])", "", chinese
        )

    def word(self, english: str) -> str:
        """A message, or a word of a fixed vocabulary. Other text, such as a log's, is kept."""
        chinese = say(english, "zh") if isinstance(english, Message) else _WORDS.get(english)
        return self(english, chinese) if chinese else english

    def some(self, items: Iterable[str], most: int = 8) -> str:
        listed = list(items)
        shown, more = self(", ", "、").join(listed[:most]), len(listed) - most
        return shown + (self(f" and {more:,} more", f" 等 {len(listed):,} 个") if more > 0 else "")

    def count(self, number: int, noun: str, chinese: str) -> str:
        return self(f"{number:,} {noun}{'s' * (number != 1)}", f"{number:,} {chinese}")

    def time(self, time: float) -> str:
        return datetime.fromtimestamp(round(time), UTC).strftime("%Y-%m-%d %H:%M:%S UTC")

    def period(self, period: Period) -> str:
        since, until = self.time(period.since), self.time(period.until)
        until = until.removeprefix(since[:11])
        return self(f"from {since[:-4]} to {until}", f"{since[:-4]} 至 {until}")

    def place(self, part: str) -> str:
        return place(part, self.language)

    def reading(self, signal: str, text: str) -> str:
        """Text that is no message holds the figures, so it is kept, behind its signal's title."""
        if isinstance(text, Message) or signal not in SIGNALS:
            return self.word(text)
        return self(text, f"{self.word(SIGNALS[signal].title)}异常（{text}）")

    def job(self, job: Job) -> str:
        return self(f"Job {job.id} ", f"作业 {job.id} ") + self.harm(job.state, job.slowdown)

    def harm(self, state: str, slowdown: float | None) -> str:
        if state == "slow" and slowdown and slowdown >= 1.5:
            return self(f"is {slowdown:.1f}× slower", f"每步耗时变为 {slowdown:.1f} 倍")
        if state == "slow" and slowdown:
            return self(f"is {slowdown - 1:.0%} slower", f"慢了 {slowdown - 1:.0%}")
        phrases = {
            "healthy": ("is healthy", "运行正常"),
            "failed": ("failed", "已失败"),
            "corrupt": ("has wrong numbers", "数值出错"),
            "unknown": ("cannot be judged", "状态未知，无法判断"),
        }
        return self(*phrases.get(state, (f"is {state}", f"已{self.word(state)}")))

    def verdict(self, incident: StoredIncident) -> str:
        said = self.word(incident.summary)
        if self.language == "zh" and not isinstance(incident.summary, Message):
            harms = [f"作业 {v.job_id} {self.harm(v.state, v.slowdown)}" for v in incident.victims]
            cause = self._declared(incident, "verdict", incident.summary)
            said = self("", f"{self.some(harms, 3)}：{cause}。")
        if incident.until is None:
            return said
        ended = self.time(incident.until)
        return self(f"Resolved at {ended}: {said}", f"已于 {ended} 解决：{said}")

    def cause(self, incident: StoredIncident) -> str:
        root, blame, sure = incident.root, self.word(incident.blame), f"{incident.confidence:.0%}"
        kind, since = incident.kind, self.time(incident.since) if incident.since else ""
        basis = self(f"confidence {sure}", f"置信度 {sure}")
        if said := incident.judgement:  # its confidence is then nobody's estimate
            basis = self(f"{said.outcome} by {said.by}", f"{said.by} {self.word(said.outcome)}")
        return self(
            f"Cause: {root} ({kind}; blame: {blame}; {basis}){since and f', since {since}'}.",
            f"根因：{root}（{kind}；归因：{blame}；{basis}）{since and f'，始于 {since}'}。",
        )

    def action(self, incident: StoredIncident) -> str:
        return self._declared(incident, "action", incident.action)

    def confirm(self, incident: StoredIncident) -> str:
        return self._declared(incident, "confirm", incident.confirm)

    def warning(self, warning: PartWarning) -> str:
        trend = self.word(warning.trend)
        return self(
            f"{warning.root} looks bad but harms no job yet: {warning.text} ({trend}).",
            f"{warning.root} 有异常迹象，但尚未影响作业（{self.word(warning.text)}；{trend}）。",
        )

    def _declared(
        self, incident: StoredIncident, what: Literal["verdict", "action", "confirm"], stored: str
    ) -> str:
        """An incident that was stored without its messages takes the Chinese of its fault."""
        if self.language == "en" or isinstance(stored, Message) or incident.fault not in CATALOGUE:
            return self.word(stored)
        root, kind = incident.root, names.kind_of(incident.root)
        hosts = [names.owner_of(root)] if kind in ("gpu", "nic", "disk", "host") else []
        hosts += incident.recovery.exclude_hosts if incident.recovery else []
        ports = [p for p in (root, *incident.ticket.values()) if p.startswith("port/")]
        declared = CATALOGUE[incident.fault].says(
            what,
            place=self.place(root),
            host=hosts[0] if hosts else "其所在主机",
            port=self.place(ports[0]) if ports else "其交换机端口",
            job=self.some(incident.jobs, 3),
        )
        return self.word(declared) or stored
