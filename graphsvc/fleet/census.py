"""Notes each host's firmware, driver, model and rack over time. The parts show only today's."""

from graphsvc.fleet.cohorts import FACTORS
from graphsvc.graph.database import Database, Row


def take_census(database: Database, cluster: str, now: float) -> list[Row]:
    """Returns each host with its rack and building."""
    hosts = database.read("fleet/census", cluster=cluster)
    stored = (row["setup"] for row in database.read("fleet/setups", cluster=cluster))
    current = {setup["host"]: setup for setup in stored if "until" not in setup}
    changes = []
    for host in hosts:
        found = {factor: "+".join(sorted(map(str, set(host[factor])))) for factor in FACTORS}
        found = {key: value for key, value in found.items() if value}
        setup = current.get(host["host"], {"name": f"setup/{host['host']}/0", "from": 0.0})
        # Learning a value for the first time is no change to the host.
        if any(setup.get(factor, value) != value for factor, value in found.items()):
            changes.append(setup | {"until": now})
            setup = setup | {"name": f"setup/{host['host']}/{now}", "from": now}
        updated = setup | found | {"host": host["host"], "gpus": host["gpus"]}
        if updated != current.get(host["host"]):
            changes.append(updated)
    if changes:
        database.write("fleet/save_setups", cluster=cluster, setups=changes)
    return [{"host": host["host"], "places": host["places"]} for host in hosts]
