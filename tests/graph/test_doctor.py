import json

from graphsvc.cli.main import main
from graphsvc.faults.catalogue import BLAME, CATALOGUE
from graphsvc.graph.clusters import drop_cluster
from graphsvc.model.records import Records
from graphsvc.service.doctor import examine
from support.topology import job, rails


def test_each_gap_has_its_faults_and_its_fix(site, database):
    site.update(files=rails(), slurm=Records(jobs=[job()]))
    site.query(
        "MATCH (c:Cluster {cluster: $cluster, name: $cluster}) SET c.coverage = $coverage",
        coverage=json.dumps({"clock": 4, "temperature": 2}),
    )
    checkup = examine(database, site.cluster)
    layers = {layer.name: layer for layer in checkup.layers}
    assert {name for name, layer in layers.items() if layer.state == "full"} == {
        "scheduler",
        "GPU addresses, for Xids",
        "GPU to NIC",
        "cables to hosts",
        "GPU clocks",
    }
    assert layers["GPU temperatures"].state == "partial"
    assert "dcgm-counters.csv" in layers["NVLink errors"].fix
    assert {"nvlink", "link_errors"} < set(checkup.misses) <= BLAME.keys() - {"gpu_clock"}
    assert layers["GPU temperatures"].misses == ["gpu_thermal", "cooling"]
    # That layer is listed only where there are several switches and no cable between them.
    needed = {layer for fault in CATALOGUE.values() for layer in fault.needs}
    assert needed <= layers.keys() | {"cables between switches"}


def test_the_command_loads_files(database, cluster, cli_env, tmp_path, capsys):
    (tmp_path / "inventory.csv").write_text("host,rack\na,r1\nb,\n")
    (tmp_path / "steps.csv").write_text("step,rank,host,step_time_s\n1,0,a,1.0\n")
    assert main(["doctor", str(tmp_path), "--cluster", cluster]) == 0
    assert "1 of 2 hosts" in capsys.readouterr().out
    assert main(["doctor", "--cluster", cluster, "--json"]) == 0
    assert "no known GPU" in json.loads(capsys.readouterr().out)["unjoined"][0]
    drop_cluster(database, cluster)
    assert main(["doctor", "--cluster", cluster]) == 2
