"""Plans the tests for a stored cluster."""

from collections.abc import Iterable, Set

from graphsvc.fitness.store import FitnessStore
from graphsvc.graph.database import Database
from graphsvc.model import names
from graphsvc.model.errors import NotFoundError
from graphsvc.model.findings import Event
from graphsvc.service.views import Views
from graphsvc.validation.planning import Host, Plan, plan_tests
from graphsvc.validation.suspects import in_full, on_record, rivals, slow_uplinks
from graphsvc.validation.wiring import read_wires


def plan_validation(
    database: Database, cluster: str, only: Set[str] = frozenset(), results: Iterable[Event] = ()
) -> Plan:
    """A host in `only` that nothing is held against is tested in full."""
    hosts = {row["name"]: Host(**row) for row in database.read("validation/hosts", cluster=cluster)}
    if unknown := sorted(only - hosts.keys()):
        raise NotFoundError(f"cluster {cluster!r} has no host named {unknown[0]!r}")
    wires = read_wires(database, cluster)
    incidents = Views(database, cluster).incidents(status="open").items
    suspects = [*on_record(FitnessStore(database, cluster), wires), *rivals(incidents, wires)]
    if only:
        suspects = [each for each in suspects if each.host in only]
        unmarked = sorted(only - {each.host for each in suspects})
        suspects += [in_full(names.host(host), "asked for", wires) for host in unmarked]
    plan = plan_tests(suspects, hosts, wires)
    plan.notes.extend(slow_uplinks(results, wires))
    return plan
