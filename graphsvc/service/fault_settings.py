"""The `[faults.NAME]` sections of the configuration, and the catalogue that they make."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, Field

from graphsvc.faults.catalogue import CATALOGUE, Catalogue
from graphsvc.faults.spec import ErrorCounter, Fault, Gauge, Signature
from graphsvc.faults.unknown import UNEXPLAINED
from graphsvc.ingest.collect.settings import Section

_Rule = TypeVar("_Rule", ErrorCounter, Gauge)


def _pattern(text: str) -> str:
    try:
        compiled = re.compile(text)
    except (re.error, OverflowError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    if compiled.search(""):
        raise ValueError("matches an empty line, so it does not tell one line from another")
    return text


class SignatureSettings(Section):
    pattern: Annotated[str, AfterValidator(_pattern)]
    log: Literal["job", "kernel"] = "job"
    certainty: float = Field(default=0.9, gt=0, lt=1, strict=True)


class FaultSettings(Section):
    enabled: bool = Field(default=True, strict=True)
    limits: dict[str, Annotated[float, Field(strict=True, allow_inf_nan=False)]] = Field(default={})
    signatures: list[SignatureSettings] = Field(default=[])


def site_catalogue(settings: Mapping[str, FaultSettings]) -> Catalogue:
    """Raises a `ValueError` that begins with the key at fault."""
    for name, given in settings.items():
        _check(name, given)
    return Catalogue(
        _changed(fault, settings[name]) if name in settings else fault
        for name, fault in CATALOGUE.items()
        if name not in settings or settings[name].enabled
    )


def _check(name: str, given: FaultSettings) -> None:
    if name not in CATALOGUE:
        raise ValueError(f"faults.{name}: is not a fault; {_choices(name, CATALOGUE)}")
    fault = CATALOGUE[name]
    if fault is UNEXPLAINED and (not given.enabled or given.signatures):
        key = "signatures" if given.enabled else "enabled"
        raise ValueError(
            f"faults.{name}.{key}: cannot be changed; it is the verdict when no fault is found"
        )
    signals = [rule.signal for rule in fault.limited]
    for signal, limit in given.limits.items():
        key = f"faults.{name}.limits.{signal}"
        if signal not in signals:
            hint = _choices(signal, signals) if signals else "it has none"
            raise ValueError(f"{key}: is not a limit of this fault; {hint}")
        if limit < 0 and any(rule.signal == signal for rule in fault.counters):
            raise ValueError(f"{key}: must be 0 or more errors an hour")


def _choices(given: str, known: Iterable[str]) -> str:
    near = get_close_matches(given.lower(), list(known), 1, 0.8)
    return f"is it {near[0]}?" if near else f"choose from {', '.join(known)}"


def _changed(fault: Fault, given: FaultSettings) -> Fault:
    def limited(rule: _Rule) -> _Rule:
        is_set = rule.signal in given.limits
        return replace(rule, limit=given.limits[rule.signal]) if is_set else rule

    added = (Signature(**each.model_dump()) for each in given.signatures)
    return replace(
        fault,
        counters=tuple(map(limited, fault.counters)),
        gauges=tuple(map(limited, fault.gauges)),
        signatures=(*fault.signatures, *added),
    )
