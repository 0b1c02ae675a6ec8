"""Finds the jobs, parts and incidents that a text names, however loosely."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from graphsvc.assistant.reading.lexicon import is_common_word
from graphsvc.ingest.hostlist import expand_hostlist
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.service.paging import LARGEST_PAGE
from graphsvc.service.views import Views

MOST_SUBJECTS = 5
_MOST_WORDS = 40
_FLAGS = re.ASCII | re.IGNORECASE
_WORD = re.compile(r"[a-z0-9](?:[\w./:-]*[a-z0-9])?", _FLAGS)
_OWNERS = ("job", "host", "switch", "rack", "building", "storage", "nvswitch", "nvlink")
_NUMBER = r"\s*(?:#|no\.?|number|id)?[\s:=#]*(\d+)\b(?![.:/-]\w)"
_CARD = "卡(?![住死在了顿])"  # followed by one of these, it means "stuck"
# A part within a host, a switch or a job: its owner's kind, and the ways of saying which.
_WITHIN = {
    "gpu": (
        "host",
        rf"(?:\b(?:gpu|card|cuda|device)|显?卡){_NUMBER}|\b(\d+)\s*号?(?:显?{_CARD}|(?<=号)\s*gpu)",
    ),
    "nic": ("host", rf"\b(mlx\d_\w+)|(?:\bnic|\bhca|网卡){_NUMBER}|\b(\d+)\s*号?网卡"),
    "disk": ("host", r"\b(nvme\d+n\d+|sd[abd-j])\b"),
    "port": (
        "switch",
        rf"\b((?:swp|ethernet|eth)\d[\d/s]*)|(?:\bport|端口){_NUMBER}|\b(\d+)\s*号?端?口",
    ),
    "rank": ("job", rf"\brank{_NUMBER}|\b(\d+)\s*号\s*rank"),
}
_NUMBERED = {
    "host": "node|host|server|machine|节点|主机|机器|服务器",
    "rack": "rack|机架|机柜",
    "switch": "leaf|spine|core",
}
_JOB_BEFORE = re.compile(r"(?:\bjob(?:\s*id)?|作业|任务)[\s:=#号]*$", _FLAGS)
_UNIT = r"\s*(?:[%×°+度瓦倍]|以[上下]|(?:c|w|watts|degrees|mhz|[gm]i?b|gbps|percent)\b)"
_QUANTITY = re.compile(
    rf"{_UNIT}|\s*(?:(?:(?:idle|free|more)\s+)?(?:gpus|cards|nodes|hosts|ranks|steps|alerts|alarms|pages|errors|times|tokens|tflops)\b|[个张台块步条次]|{_CARD})",
    _FLAGS,
)
_LABELLED = re.compile(
    r"(?:\b(?:s?xid|step|top|code|error|epoch|iteration|above|below|under|(?:more|less) than|"
    r"at least|exceeds?|exceeding)|[<>]=?|超过|[高低大小多少]于|至少)\s*$",
    _FLAGS,
)
_HOST_LIST = re.compile(r"[a-z][\w-]*\[[\d,-]{1,200}\]", _FLAGS)
_JARGON = re.compile(
    r"(?:[abhv]|g[bh]|nvl|mi|fp|bf|p|rocev|ipv|gen|hbm|s?xid|cx|l)\d+[xes]?|k8s|neo4j|"
    r"\d[\d.]*(?:x|s|k|b|g|gi?b|mi?b|mhz|gbps|w|c|st|nd|rd|th|ms|-\w+)|\d+[.:/]\d+",
    _FLAGS,
)
_NAME_BEFORE = re.compile(r"\b(?:job|node|host|switch|rack)\s+(?:named\s+|called\s+)?$", _FLAGS)


@dataclass(slots=True)
class Subjects:
    found: list[str] = field(default_factory=list)  # full names; `incident/<id>` for an incident
    missing: list[str] = field(default_factory=list)  # said like a name, and not in the cluster
    guessed: dict[str, str] = field(default_factory=dict)  # what was said, and what it was read as
    rest: str = ""  # the text, with § in place of each
    users: dict[str, list[str]] = field(default_factory=dict)  # each with its jobs in `found`

    @property
    def named(self) -> list[str]:
        """As the question has them: `user/<name>` stands in place of a user's jobs."""
        owned = {job for jobs in self.users.values() for job in jobs}
        return [*(name for name in self.found if name not in owned), *self.users]


def find_subjects(views: Views, text: str, earlier: list[str] | None = None) -> Subjects:
    """A part named without its owner, such as "rank 9", takes the owner from `earlier`."""
    return _Finder(views, text, earlier or []).find()


class _Finder:
    def __init__(self, views: Views, text: str, earlier: list[str]) -> None:
        self._views, self._text, self._earlier = views, text, earlier
        self._at: dict[int, list[str]] = {}  # by place in the text
        self._subjects = Subjects()
        largest = views.jobs(first=LARGEST_PAGE)
        # Those may all have ended weeks ago.
        running = views.jobs(status="running", first=LARGEST_PAGE).items if largest.next else []
        self._jobs = list({job.id: job for job in (*running, *largest.items)}.values())

    def find(self) -> Subjects:
        self._jobs_with_odd_names()
        self._host_lists()
        self._exact_names()
        within = list(self._take_within())
        self._numbers_and_titles()
        self._users()
        self._numbered()
        self._loose_names()
        used = {owner for each in within for owner in self._attach(*each)}
        found = [name for at in sorted(self._at) for name in self._at[at] if name not in used]
        self._subjects.found = list(dict.fromkeys(self._cables_between(found) or found))
        self._subjects.rest = re.sub("§+", " § ", self._text)
        return self._subjects

    def _take(self, span: tuple[int, int], *found: str) -> None:
        start, end = span
        self._text = self._text[:start] + "§" * (end - start) + self._text[end:]
        if found:
            self._at[start] = list(found)

    def _words(self) -> list[re.Match[str]]:
        words = (word for word in _WORD.finditer(self._text) if not is_common_word(word[0]))
        return list(words)[:_MOST_WORDS]

    def _known(self, candidates: list[str]) -> list[str]:
        known = self._views.parts_named(candidates) if candidates else {}
        return [name for name in dict.fromkeys(candidates) if name in known]

    def _jobs_with_odd_names(self) -> None:
        for job in self._jobs:
            for said in filter(None, (job.id, job.title)):
                is_odd = len(said) > 2 and not _WORD.fullmatch(said)
                if is_odd and (at := self._text.find(said)) >= 0:
                    self._take((at, at + len(said)), job.name)

    def _host_lists(self) -> None:
        for said in _HOST_LIST.finditer(self._text):
            try:
                hosts = [names.host(each.lower()) for each in expand_hostlist(said[0])]
            except InputError:
                continue
            if known := self._known(hosts[:LARGEST_PAGE]):
                self._take(said.span(), *known)

    def _users(self) -> None:
        users = {job.user.lower(): job.user for job in self._jobs if job.user}
        for word in _WORD.finditer(self._text):
            said = word[0].lower()
            user = users.get(said) or users.get(said.removesuffix("s"))
            if user and not self._text[word.end() :].startswith(" cause"):  # "root cause"
                owned = [job for job in self._jobs if job.user == user]
                jobs = [job.name for job in [job for job in owned if job.end is None] or owned]
                self._take(word.span(), *jobs)
                self._subjects.users[f"user/{user}"] = jobs

    def _exact_names(self) -> None:
        words = [word for word in self._words() if not word[0].isdigit()]
        spellings = [_spellings(word[0]) for word in words]
        known = set(self._known([name for each in spellings for name in each]))
        ids = [word[0].removeprefix("incident/") for word in self._words()]
        incidents = self._views.incidents_by_id(ids) if ids else {}
        for word, candidates in zip(words, spellings, strict=True):
            if name := next((each for each in candidates if each in known), None):
                self._take(word.span(), name)
        for word in self._words():
            if (said := word[0].removeprefix("incident/")) in incidents:
                self._take(word.span(), f"incident/{said}")

    def _take_within(self) -> Iterator[tuple[str, str, int, str]]:
        for kind, (_, pattern) in reversed(_WITHIN.items()):
            # Not the tail of a longer name, and not a count such as 64卡.
            for said in re.finditer(rf"(?<![./:-])(?:{pattern})", self._text, _FLAGS):
                which = next(filter(None, said.groups()))
                is_amount = re.match(_UNIT, self._text[said.end() :], _FLAGS)
                if not (is_amount or re.fullmatch(r"\d{2,}\s*卡|卡\s*\d{3,}", said[0])):
                    self._take(said.span())
                    yield kind, which, said.start(), said[0]

    def _numbers_and_titles(self) -> None:
        listed = {job.id for job in self._jobs if len(job.id) > 3}  # as in "4101 nodes"
        words = [w for w in self._words() if w[0] in listed or not self._is_quantity(w)]
        ids = [re.sub(r"^job[-_:]?(?=\d)", "", word[0], flags=_FLAGS) for word in words]
        known = self._views.jobs_by_id(ids) if ids else {}
        for word, said in zip(words, ids, strict=True):
            titled = [j for j in self._jobs if said in (j.title, j.id.rpartition("/")[2])]
            titled = [job for job in titled if job.end is None] or titled
            is_job = said != word[0] or _JOB_BEFORE.search(self._text[: word.start()])
            if said in known and (is_job or len(said) > 2):
                self._take(word.span(), names.job(said))
            elif titled and len(said) > 2:
                self._take(word.span(), *(job.name for job in titled))
            elif is_job and said.isdigit():
                self._miss(word.span(), f"job {said}")

    def _is_quantity(self, word: re.Match[str]) -> bool:
        before, after = self._text[: word.start()], self._text[word.end() :]
        counted = _QUANTITY.match(after) and not _JOB_BEFORE.search(before)
        return word[0].isdigit() and bool(counted or _LABELLED.search(before))

    def _numbered(self) -> None:
        """As in "node 12" and "leaf 3"."""
        for kind, nouns in _NUMBERED.items():
            pattern = rf"(?<![\w-])({nouns})(?:{_NUMBER})|\b(\d+)\s*号\s*({nouns})"
            for said in re.finditer(pattern, self._text, _FLAGS):
                noun, number = said[1] or said[4], said[2] or said[3]
                examples = self._views.parts(kind=kind, first=1).items
                stems = [
                    noun.lower(),
                    *(names.id_of(e.name).rstrip("0123456789") for e in examples),
                ]
                stems = stems[:1] if kind == "switch" else stems
                self._guess(said, [f"{kind}/{n}" for stem in stems for n in _padded(stem, number)])

    def _loose_names(self) -> None:
        for word in self._words():
            said = word[0]
            if said.isdigit():
                if len(said) > 2 and not self._is_quantity(word):
                    self._miss(word.span(), f"job {said}")
            elif names.kind_of(said) in (*names.LABELS, "incident") and "/" in said:
                if not is_common_word(names.id_of(said)):
                    self._guess(word, _respelt(names.id_of(said), (names.kind_of(said),)))
            elif re.search(r"\d", said) and not _JARGON.fullmatch(said):
                self._guess(word, _respelt(said, _OWNERS[1:-1]) + self._identified(said))
            elif "-" in said and _NAME_BEFORE.search(self._text[: word.start()]):
                self._miss(word.span(), said)

    def _identified(self, said: str) -> list[str]:
        """By UUID, GUID, serial or address."""
        if len(said) < 7:
            return []
        hits = self._views.parts_named(hit.name for hit in self._views.search(said, 5))
        return [
            name
            for name, part in hits.items()
            for key in ("uuid", "guid", "serial", "aliases")
            if said.lower() in re.findall(r"[\w.:-]+", str(part.properties.get(key, "")).lower())
        ]

    def _guess(self, said: re.Match[str], candidates: list[str]) -> None:
        known = self._known(candidates)
        if len(known) == 1:
            self._take(said.span(), known[0])
            self._subjects.guessed[said[0]] = known[0]
        else:
            self._miss(said.span(), said[0])

    def _miss(self, span: tuple[int, int], said: str) -> None:
        self._take(span)
        self._subjects.missing.append(said)

    def _attach(self, kind: str, which: str, at: int, said: str) -> list[str]:
        """Joins "gpu 3" to the nearest host, and returns the owner that it stands in for."""
        wanted = _WITHIN[kind][0]
        named = sorted((abs(place - at), name) for place, each in self._at.items() for name in each)
        owners = [name for _, name in named if names.kind_of(name) == wanted]
        if not owners and not self._subjects.missing:
            related = [name for name in self._earlier if names.kind_of(name) in (wanted, kind)]
            owners = [f"{wanted}/{names.job_of(n) or names.owner_of(n)}" for n in related]
            owners = owners or self._only(wanted)
        if not owners:
            if not self._subjects.missing:
                self._subjects.missing.append(said)
            return []
        start = f"{kind}/{names.id_of(owners[0])}/"
        found = self._known([start + which, start + which.lower()])
        if not found and which.isdigit() and kind in ("port", "nic"):
            held = (hit.name for hit in self._views.search(start, LARGEST_PAGE))
            found = [n for n in held if re.fullmatch(rf"(\D*|mlx\d_){which}", names.local_of(n))]
        if len(found) == 1:
            self._at[at] = found
        else:
            self._subjects.missing.append(start + which)
        return owners[:1]

    def _only(self, kind: str) -> list[str]:
        page = self._views.parts(kind=kind, first=1)
        return [page.items[0].name] if page.total == 1 else []

    def _cables_between(self, found: list[str]) -> list[str]:
        if len(found) == 2 and {names.kind_of(name) for name in found} <= {"port", "nic"}:
            return self._known([names.link(*found)])
        ends = [name for name in found if names.kind_of(name) in ("switch", "host")]
        if (
            len(found) != 2
            or ends != found
            or not re.search(r"link|cable|between|port|<-?>|线|链路|之间|端口", self._text)
        ):
            return []
        near, far = sorted(f"{names.id_of(end)}:" for end in ends)
        hits = self._views.search(f"link/{near}", LARGEST_PAGE)
        return [hit.name for hit in hits if f"--{far}" in hit.name]


def _spellings(word: str) -> list[str]:
    """The names that a word may be as it stands, the likeliest first."""
    owner, *local = re.split(r"[:/]", word, maxsplit=1)
    if "--" in word and not word.startswith("link/"):
        return ["link/" + "--".join(sorted(word.split("--")))]
    if local:
        within = [
            f"{kind}/{each}/{local[0]}" for kind in _WITHIN for each in (owner, owner.lower())
        ]
        return [word, word.lower(), f"storage/{word}", *within]
    spelt = (word, word.lower(), names.short_host(word))
    return [f"{kind}/{each}" for kind in _OWNERS[1:] for each in spelt]


def _respelt(said: str, kinds: tuple[str, ...]) -> list[str]:
    """With other zeros and dashes: `leaf3` may be `leaf-03`, and `n12:3` may be `gpu/n012/3`."""
    parts = re.fullmatch(r"(.*?[a-z])[-_]?(\d+)(?:[:/](.+))?", said.lower())
    if not parts:
        return []
    tail = f"/{parts[3]}" if parts[3] else ""
    kinds = tuple(_WITHIN) if tail and len(kinds) > 1 else kinds
    return [f"{kind}/{name}{tail}" for kind in kinds for name in _padded(parts[1], parts[2])]


def _padded(stem: str, number: str) -> list[str]:
    digits = number.lstrip("0") or "0"
    joints = ("", "-", "_")
    return [stem.rstrip("-_") + j + digits.zfill(width) for j in joints for width in range(1, 7)]
