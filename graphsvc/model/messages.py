"""Sentences as an id with typed fields, put into a language only when they are shown.

    CLOCK_FELL = Phrase("clock_fell", "clock fell to {now:.0f} MHz", "频率降至 {now:.0f} MHz")
    message = CLOCK_FELL(now=1110.0)

A `Message` is a `str` that holds the English, so JSON, GraphQL and the graph need not know of it.
Besides Python's own, a field may have the format `place`, `clock`, `duration` or `rounded`.
A tuple is joined by its format, as in `{signs:; }`. Plain text, such as a log's, stays as it is.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from string import Formatter
from typing import Any, Literal, TypeAlias, TypeVar

from graphsvc.model import names
from graphsvc.model.figures import rounded
from graphsvc.model.times import clock, duration

Language: TypeAlias = Literal["en", "zh"]
Value: TypeAlias = "str | float | tuple[Value, ...]"
T = TypeVar("T")

_CHINESE_UNITS = {"s": "秒", "min": "分钟", "h": "小时", "days": "天"}
_PARTS = {
    "gpu": ("GPU", " GPU"),
    "nic": ("NIC", "网卡"),
    "dpu": ("DPU", " DPU"),
    "disk": ("disk", "磁盘"),
    "port": ("port", "端口"),
}
_WHOLES = {
    "nvlink": ("NVLink domain", "NVLink 域"),
    "host": ("host", "主机"),
    "rack": ("rack", "机柜"),
    "building": ("building", "机房"),
    "switch": ("switch", "交换机"),
    "storage": ("storage", "存储"),
    "job": ("job", "作业"),
}


@dataclass(frozen=True, slots=True)
class Phrase:
    id: str
    en: str
    zh: str

    def __call__(self, **values: Value) -> "Message":
        return Message(self, values)


class Message(str):
    phrase: Phrase
    values: Mapping[str, Value]

    def __new__(cls, phrase: Phrase, values: Mapping[str, Value]) -> "Message":
        message = super().__new__(cls, _ENGLISH.vformat(phrase.en, (), values))
        message.phrase, message.values = phrase, values
        return message

    def __reduce__(self) -> tuple[type["Message"], tuple[Phrase, Mapping[str, Value]]]:
        return Message, (self.phrase, self.values)

    def __deepcopy__(self, _memo: object) -> "Message":
        return self


def say(text: str, language: Language) -> str:
    if language == "zh" and isinstance(text, Message):
        return _CHINESE.vformat(text.phrase.zh, (), text.values)
    return text


def place(part: str, language: Language = "en") -> str:
    """`gpu/n012/3` is "GPU 3 of n012"."""
    kind, owner, local = names.kind_of(part), names.owner_of(part), names.local_of(part)
    english = language == "en"
    if kind in _PARTS:
        noun, chinese = _PARTS[kind]
        return f"{noun} {local} of {owner}" if english else f"{owner} 的{chinese} {local}"
    if kind == "link":
        ends = (" and " if english else " 与 ").join(names.id_of(part).split("--"))
        return f"the cable between {ends}" if english else f"{ends} 之间的线缆"
    if kind == "rank":
        return f"rank {local}"
    return f"{_WHOLES.get(kind, (kind, kind))[not english]} {names.id_of(part)}"


class _Renderer(Formatter):
    def __init__(self, language: Language) -> None:
        self._language: Language = language

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, tuple):
            return format_spec.join(self.format_field(each, "") for each in value)
        if isinstance(value, Message):
            return say(value, self._language)
        match format_spec:
            case "place":
                return place(value, self._language)
            case "clock":
                return clock(value)
            case "rounded":
                return rounded(value)
            case "duration" if self._language == "zh":
                amount, unit = duration(value).split()
                return f"{amount} {_CHINESE_UNITS[unit]}"
            case "duration":
                return duration(value)
        return format(value, format_spec)


_ENGLISH, _CHINESE = _Renderer("en"), _Renderer("zh")
_CLAUSES = Phrase("clauses", "{each:; }", "{each:；}")
_SENTENCES = Phrase("sentences", "{each: }", "{each}")


def clauses(each: Iterable[str]) -> str:
    """Those that are not empty, with semicolons between them."""
    return _joined(_CLAUSES, each)


def sentences(each: Iterable[str]) -> str:
    return _joined(_SENTENCES, each)


def _joined(phrase: Phrase, each: Iterable[str]) -> str:
    given = tuple(filter(None, each))
    return phrase(each=given) if len(given) > 1 else next(iter(given), "")


def messages_of(*holders: object) -> list[dict[str, Any]]:
    """The messages in dataclasses, lists and tuples, as JSON to store beside their English.

    A phrase is stored with its wording, so it still shows after a release has dropped it.
    """
    found = {str(each): each for holder in holders for each in _messages_in(holder)}
    return [_to_json(message) for message in found.values()]


def with_messages(holder: T, stored: Iterable[Mapping[str, Any]]) -> T:
    """Undoes storage. Text that was stored without its message stays English."""
    restored: T = _restore(holder, {message: message for message in map(_from_json, stored)})
    return restored


def _messages_in(holder: object) -> Iterator[Message]:
    if isinstance(holder, Message):
        yield holder
    elif isinstance(holder, list | tuple):
        for each in holder:
            yield from _messages_in(each)
    elif is_dataclass(holder):
        for field in fields(holder):
            yield from _messages_in(getattr(holder, field.name))


def _restore(holder: Any, messages: Mapping[str, Message]) -> Any:
    if isinstance(holder, str):
        return messages.get(holder, holder)
    if type(holder) in (list, tuple):
        return type(holder)(_restore(each, messages) for each in holder)
    if is_dataclass(holder) and not isinstance(holder, type):
        held = {field.name: getattr(holder, field.name) for field in fields(holder)}
        return replace(holder, **{name: _restore(each, messages) for name, each in held.items()})
    return holder


def _to_json(value: Any) -> Any:
    if isinstance(value, Message):
        phrase, values = value.phrase, {key: _to_json(each) for key, each in value.values.items()}
        return {"id": phrase.id, "en": phrase.en, "zh": phrase.zh, "values": values}
    if isinstance(value, tuple):
        return [_to_json(each) for each in value]
    return value.item() if hasattr(value, "item") else value


def _from_json(value: Any) -> Any:
    if isinstance(value, dict):
        values = {key: _from_json(each) for key, each in value["values"].items()}
        return Message(Phrase(value["id"], value["en"], value["zh"]), values)
    return tuple(map(_from_json, value)) if isinstance(value, list) else value
