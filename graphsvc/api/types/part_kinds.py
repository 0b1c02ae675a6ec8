"""One type for each kind of part. A null is a fact that no source gave."""

from typing import Any, ClassVar

import strawberry

from graphsvc.api.graphql.context import Info
from graphsvc.api.types.fitness import Fitness
from graphsvc.api.types.jobs import Job, load_job
from graphsvc.api.types.paging import First
from graphsvc.api.types.parts import Part, StoredPart, load_part
from graphsvc.api.types.scalars import Time
from graphsvc.model import names
from graphsvc.service import views
from graphsvc.service.views import Views


def _fact(key: str, description: str | None = None) -> Any:
    def resolve(part: StoredPart):  # type: ignore[no-untyped-def]  # the field states the type
        return part.properties.get(key)

    return strawberry.field(resolver=resolve, description=description)


def _owner(kind: str) -> Any:
    async def resolve(part: StoredPart, info: Info):  # type: ignore[no-untyped-def]
        return await load_part(info, part.cluster, f"{kind}/{names.owner_of(part.name)}")

    return strawberry.field(resolver=resolve)


def _members(kind: str) -> Any:
    async def resolve(part: StoredPart, info: Info, first: First = 200):  # type: ignore[no-untyped-def]
        return await info.context.load(part.cluster, Views.members, part.name, kind, first)

    return strawberry.field(resolver=resolve)


def _jobs() -> Any:
    async def resolve(part: StoredPart, info: Info, at: Time | None = None):  # type: ignore[no-untyped-def]
        return await info.context.load(part.cluster, Views.jobs_on, part.name, at)

    return strawberry.field(resolver=resolve, description="Those with a rank on it, now or `at`.")


def _plugged() -> Any:
    async def resolve(part: StoredPart, info: Info):  # type: ignore[no-untyped-def]
        return await info.context.load(part.cluster, Views.plugged, part.name)

    return strawberry.field(resolver=resolve)


class _OfKind(Part):
    word: ClassVar[str]

    def __init_subclass__(cls, kind: str) -> None:
        cls.word = kind

    @classmethod
    def is_type_of(cls, part: views.Part, _info: object) -> bool:
        return part.kind == cls.word


@strawberry.type
class Building(_OfKind, kind="building"):
    pass


@strawberry.type
class Rack(_OfKind, kind="rack"):
    hosts: list["Host"] = _members("host")


@strawberry.type
class Host(_OfKind, kind="host"):
    rack: str | None = _fact("rack")
    building: str | None = _fact("building")
    aliases: list[str] | None = _fact("aliases")
    fitness: Fitness | None = _fact("fitness", "`hostFitness` gives the reasons.")
    gpus: list["Gpu"] = _members("gpu")
    nics: list["Nic"] = _members("nic")
    jobs: list[Job] = _jobs()


@strawberry.type
class Gpu(_OfKind, kind="gpu"):
    host: Host | None = _owner("host")
    index: int | None = _fact("index", "As NVML counts.")
    uuid: str | None = _fact("uuid")
    pci: str | None = _fact("pci")
    model: str | None = _fact("model")
    serial: str | None = _fact("serial")
    driver: str | None = _fact("driver")
    firmware: str | None = _fact("firmware")
    jobs: list[Job] = _jobs()


@strawberry.type
class Nic(_OfKind, kind="nic"):
    host: Host | None = _owner("host")
    guid: str | None = _fact("guid")
    netdev: str | None = _fact("netdev")
    model: str | None = _fact("model")
    firmware: str | None = _fact("firmware")
    cables: list["Link"] = _plugged()


@strawberry.type
class Dpu(_OfKind, kind="dpu"):
    host: Host | None = _owner("host")


@strawberry.type
class Disk(_OfKind, kind="disk"):
    host: Host | None = _owner("host")


@strawberry.type
class NvSwitch(_OfKind, kind="nvswitch"):
    pass


@strawberry.type
class NvlinkDomain(_OfKind, kind="nvlink"):
    pass


@strawberry.type(description="A shared file system.")
class Storage(_OfKind, kind="storage"):
    pass


@strawberry.type
class Switch(_OfKind, kind="switch"):
    tier: int | None = _fact("tier", "1 is a leaf.")
    guid: str | None = _fact("guid")
    ports: list["Port"] = _members("port")


@strawberry.type
class Port(_OfKind, kind="port"):
    switch: Switch | None = _owner("switch")
    cables: list["Link"] = _plugged()


@strawberry.type(description="A cable.")
class Link(_OfKind, kind="link"):
    tier: int | None = _fact("tier", "Of its lower end: 0 to a NIC, 1 from a leaf upward.")
    fabric: str | None = _fact("fabric")
    gbps: float | None = _fact("gbps")
    missing_since: Time | None = _fact("missing_since", "Since when no source has listed it.")
    until: Time | None = _fact("until", "When an end was plugged in elsewhere.")
    ends: list[Part] = _plugged()


@strawberry.type(description="A job or a rank, as something that is scored and blamed.")
class Workload(_OfKind, kind="job"):
    rank: int | None = _fact("rank", "Null for a job.")

    @classmethod
    def is_type_of(cls, part: views.Part, _info: object) -> bool:
        return part.kind in ("job", "rank")

    @strawberry.field(graphql_type=Job | None)
    @staticmethod
    async def job(part: StoredPart, info: Info) -> object:
        return await load_job(info, part.cluster, names.job_of(part.name))


PART_TYPES = _OfKind.__subclasses__()
