"""The hosts' fitness; and goodput, reliability, spares and power, one at a time."""

from collections import Counter
from collections.abc import Container
from typing import Literal

from fastapi import APIRouter, Response

from graphsvc.ingest.hostlist import compress_hostlist
from graphsvc.model import names
from graphsvc.model.fitness import UNFIT, WORST_FIRST
from graphsvc.service.fleet import Fleet
from graphsvc.service.hosts import Hosts
from graphsvc.web.routing import PageRoute
from graphsvc.web.visit import Visit

router = APIRouter(route_class=PageRoute)

# How far back each span reaches, in days, and the length of one bar.
_SPANS = {"day": (1, "hour"), "week": (7, "day"), "quarter": (91, "week")}
_MOST_HOSTS = 200


@router.get("/hosts")
def hosts(visit: Visit, fitness: str = "") -> Response:
    source = Hosts(visit.views)
    found = source.fitness()
    counts = Counter(host.fitness for host in found)
    return visit.show(
        "hosts.html",
        hosts=[host for host in found if fitness in ("", host.fitness)],
        most=_MOST_HOSTS,
        counts=counts,
        fitness=fitness,
        tabs=[("", "All"), *((each, f"{counts[each]:,} {each}") for each in WORST_FIRST)],
        exclude=compress_hostlist(names.id_of(h.name) for h in found if h.fitness in UNFIT),
        windows=source.windows(),
    )


@router.get("/fleet")
def fleet(
    visit: Visit,
    view: Literal["goodput", "reliability", "spares", "power"] = "goodput",
    span: Literal["day", "week", "quarter"] = "week",
) -> Response:
    source = Fleet(visit.views, visit.live.config.fleet)
    found: object
    in_graph: Container[str] = ()
    if view == "goodput":
        days, period = _SPANS[span]
        found = source.goodput(since=visit.views.now() - days * 86_400, period=period)
    elif view == "reliability":
        found = reliability = source.reliability()
        # An imported fault may be of a host that no source has described.
        in_graph = visit.views.parts_named(each.part for each in reliability.offenders)
    else:
        found = source.spares() if view == "spares" else source.power()
    return visit.show(f"fleet/{view}.html", view=view, span=span, found=found, in_graph=in_graph)
