"""How tools and people write a part, turned into how the graph names it."""

import re

from graphsvc.model import names

# `S-0002c903…` as ibnetdiscover prints it, with or without quotes and a port; or in groups.
_GUID = re.compile(
    r'"?((?:[SHR]-|0x)?[0-9a-f]{16}|0x[0-9a-f]{10,15}|(?:[0-9a-f]{4}:){3}[0-9a-f]{4}'
    r'|(?:[0-9a-f]{2}:){7}[0-9a-f]{2})"?(?:\[\d+\].*)?',
    re.IGNORECASE,
)
_DESCRIPTION = re.compile(r'"?MF0;([^:]+):.*')
_END = re.compile(r"([^\s:\[]+)(?:[\s:]+|\[)(?:(?:port|gpu)\s*(?=\d))?([^\s:\]]+)]?", re.IGNORECASE)
_BETWEEN_ENDS = re.compile(r"\s*(?:--|–|<?->)\s*")
_LONGEST = 500


def guid_in(text: str) -> str:
    found = _GUID.fullmatch(text)
    return names.guid(found[1].upper()) if found else ""


def ids_for(text: str) -> list[str]:
    """What may follow the kind in a name: `spine-08/swp14` for `spine-08:swp14`."""
    ids = [text, text.lower()]
    if described := _DESCRIPTION.fullmatch(text):
        ids.append(described[1])
    pieces = _BETWEEN_ENDS.split(text) if len(text) <= _LONGEST else []
    ends = [_END.fullmatch(each) for each in pieces]
    for spelled in (str, names.short_host):
        places = [(spelled(end[1]), end[2]) for end in ends if end]
        if len(places) == len(ends) == 1:
            ids.append("/".join(places[0]))
        elif len(places) == len(ends) == 2:
            ids.append("--".join(sorted(map(":".join, places))))
    return list(dict.fromkeys(ids))
