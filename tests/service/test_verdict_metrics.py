from dataclasses import replace

from graphsvc.model.records import AlertRecord, Records
from graphsvc.service import verdict_metrics
from graphsvc.service.judging import judge
from graphsvc.service.views import Views
from support.idle_hosts import idle_hosts, ref
from support.topology import job


def test_the_worst_are_kept_and_nothing_stale_or_rejected_is_shown(
    database, cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr(verdict_metrics, "_HOSTS", replace(verdict_metrics._HOSTS, most=1))
    with idle_hosts(database, cluster, tmp_path) as site:

        def samples(name):
            families = site.service.registry.collect()
            return [s for each in families for s in each.samples if s.name == f"graphsvc_{name}"]

        assert samples("host_fitness") == []
        site.jobs = [job("1", ["n3"], start=site.now - 3600, facts={"user": "u" * 1000})]
        site.advance()
        site.log("xid", "gpu/n3/1", 79)
        site.jobs = [replace(site.jobs[0], status="failed", end=site.now + 5)]
        echo = AlertRecord("f", "GraphsvcIncident", {}, ref("host/n3"), site.now, None, True, "")
        site.service.flow.feed("alerts", Records(alerts=[echo]))
        site.advance(1)
        (incident,) = site.service.latest.report.incidents
        assert not site.service.flow.journal.alerts

        ((_, labels, *_),) = samples("incident_info")
        assert labels == {
            "cluster": cluster,
            "incident": incident.id,
            "root": "gpu/n3/1",
            "muted": "false",
            "kind": "gpu_failure",
            "blame": "hardware",
            "hpc_job": "1",
            "owner": "u" * 200,
            "Hostname": "n3",
            "gpu": "1",
            "UUID": "GPU-n3-1",
        }
        ((_, labels, *_),) = samples("host_fitness")
        assert labels == {"cluster": cluster, "Hostname": "n3", "fitness": "faulty"}
        assert [each.value for each in samples("omitted_series")] == [0, 0, 3]

        judge(Views(database, cluster, site.service), incident.id, "on-call", "rejected")
        site.advance(0.5)
        assert samples("host_fitness") and not samples("incident_info")
        site.now += 3600
        assert samples("host_fitness") == samples("omitted_series") == []
