import runpy
from pathlib import Path

GRAFANA = Path(__file__).parents[2] / "docker" / "grafana"


def test_the_dashboards_are_what_the_builder_writes():
    """Run `python docker/grafana/build.py` after changing it."""
    built = runpy.run_path(str(GRAFANA / "build.py"))["dashboards"]()
    assert {each.name: each.read_text() for each in GRAFANA.glob("dashboards/*")} == built
