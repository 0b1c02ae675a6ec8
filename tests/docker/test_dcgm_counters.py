from graphsvc.ingest.metrics.table import METRICS, Table
from support import ROOT


def test_the_counters_file_gives_exactly_the_signals_that_dcgm_can():
    lines = (ROOT / "docker" / "dcgm-counters.csv").read_text().splitlines()
    rows = [line.split(", ") for line in lines if line and not line.startswith("#")]
    assert {len(row) for row in rows} == {3}
    table = Table()
    signals = {table.rows_for(name)[0][0].signal for name, kind, _ in rows if kind != "label"}
    # An exporter that does not know a field refuses to start, and these are too new.
    assert signals | {"unhealthy"} == {
        row.signal for row in METRICS if row.name.startswith("DCGM_")
    }
