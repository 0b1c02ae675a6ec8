"""Writes the dashboards beside it, with Grafana's own typed builders."""

from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import BigValueGraphMode, VizOrientation
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

FOLDER = Path(__file__).parent / "dashboards"
SOURCE = model.DataSourceRef("prometheus", "${datasource}")
INCIDENTS = 'graphsvc_incident_info{cluster="$cluster"}'
SLOWDOWN = 'graphsvc_job_slowdown{cluster="$cluster"}'
FITNESS = 'graphsvc_host_fitness{cluster="$cluster"}'
UNFIT = 'graphsvc_host_fitness{cluster="$cluster", fitness=~"faulty|suspect"}'
# It is there whenever the verdicts are current. Without it, no incident is no all-clear.
CURRENT = 'graphsvc_omitted_series{cluster="$cluster"}'
READINGS = {
    "Temperature": ("DCGM_FI_DEV_GPU_TEMP", "celsius"),
    "SM clock (MHz)": ("DCGM_FI_DEV_SM_CLOCK", "none"),
    "Power": ("DCGM_FI_DEV_POWER_USAGE", "watt"),
}
LINKS = {
    "incident": "${graphsvc:raw}/incidents/${__value.raw}",
    "hpc_job": "${graphsvc:raw}/job?id=${__value.raw:percentencode}",
    "Hostname": "/d/graphsvc-host?var-host=${__value.raw}&${cluster:queryparam}"
    "&${datasource:queryparam}&${graphsvc:queryparam}&${__url_time_range}",
}


def overview() -> dashboard.Dashboard:
    board = (
        _board("graphsvc-cluster", "graphsvc: cluster", INCIDENTS)
        .with_panel(_count("Open incidents", INCIDENTS, "red"))
        .with_panel(_count("Slow jobs", f"{SLOWDOWN} >= 1.05", "orange"))
        .with_panel(_count("Faulty or suspect hosts", UNFIT, "orange"))
        .with_panel(_count("Hosts of unknown fitness", _with(FITNESS, 'fitness="unknown"'), "gray"))
        .with_panel(_incidents("Incidents", INCIDENTS))
        .with_panel(
            _lines("Step time over that expected: the 20 slowest jobs", "none", 16).with_target(
                _range(f"topk(20, max by (hpc_job) ({SLOWDOWN}))", "job {{hpc_job}}")
            )
        )
        .with_panel(_table("Hosts to keep jobs off", UNFIT, "Hostname", "fitness").span(8))
    )
    for title, (metric, unit) in READINGS.items():
        blamed = f"{_by_short_host(metric)} and on (Hostname, gpu) {INCIDENTS}"
        panel = _lines(f"{title} of blamed GPUs", unit, 8)
        board.with_panel(panel.with_target(_range(blamed, "{{Hostname}} GPU {{gpu}}")))
    return board


def host() -> dashboard.Dashboard:
    incidents, fitness = _with(INCIDENTS, 'Hostname="$host"'), _with(FITNESS, 'Hostname="$host"')
    board = (
        _board("graphsvc-host", "graphsvc: host", incidents)
        .with_variable(_choice("host", f"label_values({FITNESS}, Hostname)"))
        .with_panel(_table("Fitness", fitness, "fitness").span(4))
        .with_panel(_incidents("Incidents on this host", incidents).span(20))
    )
    for title, (metric, unit) in READINGS.items():
        named = (
            f'{metric}{{{label}=~"(?i)${{host}}([.].*)?"}}' for label in ("Hostname", "hostname")
        )
        query = _range(f"max by (gpu) ({' or '.join(named)})", "GPU {{gpu}}")
        board.with_panel(_lines(title, unit, 8).with_target(query))
    return board


def service() -> dashboard.Dashboard:
    mean = "rate(graphsvc_cycle_seconds_sum[5m]) / rate(graphsvc_cycle_seconds_count[5m])"
    board = _board("graphsvc-service", "graphsvc: service", INCIDENTS)
    for title, unit, query, legend in (
        ("Age of the newest diagnosis", "s", "time() - graphsvc_last_cycle_timestamp_seconds", ""),
        ("Time a diagnosis takes", "s", mean, ""),
        ("Sources that answer", "bool", "graphsvc_source_up", "{{source}}"),
        (
            "Notifications not yet taken",
            "none",
            "graphsvc_waiting_notifications",
            "{{destination}}",
        ),
        ("Pushes", "reqps", "rate(graphsvc_pushes_total[5m])", "{{kind}} {{outcome}}"),
        ("Pushes that wait for Neo4j", "bytes", "graphsvc_waiting_push_bytes", ""),
    ):
        query = _range(query, f"{{{{instance}}}} {legend}".strip())
        board.with_panel(_lines(title, unit, 8).with_target(query))
    return board


def dashboards() -> dict[str, str]:
    """The text of each file, by its name."""
    encoder = JSONEncoder(sort_keys=True, indent=1)
    built = [each().build() for each in (overview, host, service)]
    for board in built:
        for number, panel in enumerate(board.panels, 1):
            panel.id_val = number
    return {f"{board.uid}.json": encoder.encode(board) + "\n" for board in built}


class _Marks(model.AnnotationQuery):
    """The library lacks the fields that the Prometheus data source words an annotation by."""

    def to_json(self) -> dict[str, Any]:
        wording = {"titleFormat": "{{kind}} on {{root}}", "textFormat": "incident {{incident}}"}
        return super().to_json() | wording | {"tagKeys": "blame,hpc_job,owner", "step": "30s"}


def _board(uid: str, title: str, incidents: str) -> dashboard.Dashboard:
    address = dashboard.TextBoxVariable("graphsvc").label("graphsvc's address")
    others = dashboard.DashboardLink("graphsvc").type(model.DashboardLinkType.DASHBOARDS)
    board = (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags(["graphsvc"])
        .time("now-3h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.tags(["graphsvc"]).keep_time(True).include_vars(True))
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        .with_variable(_choice("cluster", "label_values(graphsvc_omitted_series, cluster)"))
        .with_variable(address.default_value("http://127.0.0.1:8400"))
    )
    marks = _Marks("graphsvc incidents", SOURCE, icon_color="red", expr=incidents)
    board.build().annotations = model.AnnotationContainer([marks])
    return board


def _choice(name: str, query: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(name).datasource(SOURCE).query(query)
    refreshed = variable.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
    return refreshed.sort(model.VariableSort.ALPHABETICAL_ASC)


def _with(selector: str, matcher: str) -> str:
    return f"{selector.removesuffix('}')}, {matcher}}}"


def _by_short_host(metric: str) -> str:
    """dcgm-exporter may give a domain, and its newer versions spell the label `hostname`."""
    either = f'label_replace({metric}, "Hostname", "$1", "hostname", "(.+)")'
    return f'label_replace({either}, "Hostname", "$1", "Hostname", "([^.]+).*")'


def _range(expression: str, legend: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id("A").expr(expression).range().legend_format(legend)


def _instant(expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id("A").expr(expression).instant()


def _lines(title: str, unit: str, span: int) -> timeseries.Panel:
    panel = timeseries.Panel().title(title).datasource(SOURCE).unit(unit).span(span).height(8)
    return panel.legend(common.VizLegendOptions().show_legend(True))


def _count(title: str, series: str, colour: str) -> stat.Panel:
    steps = [model.Threshold(None, "text"), model.Threshold(1, colour)]
    return (
        stat.Panel()
        .title(title)
        .datasource(SOURCE)
        .span(6)
        .height(4)
        .no_value("unknown")
        .graph_mode(BigValueGraphMode.NONE)
        .orientation(VizOrientation.AUTO)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .with_target(_instant(f"count({series}) or 0 * count({CURRENT})"))
    )


def _incidents(title: str, series: str) -> table.Panel:
    columns = ("incident", "root", "kind", "blame", "Hostname", "hpc_job", "owner", "muted")
    return _table(title, series, *columns)


def _table(title: str, series: str, *columns: str) -> table.Panel:
    layout = {
        "excludeByName": {"Time": True, "Value": True},
        "indexByName": {name: position for position, name in enumerate(columns)},
    }
    query = _instant(f"max by ({', '.join(columns)}) ({series})").format(PromQueryFormat.TABLE)
    panel = table.Panel().title(title).datasource(SOURCE).span(24).height(8).with_target(query)
    panel.with_transformation(model.DataTransformerConfig("organize", options=layout))
    for name in filter(LINKS.get, columns):
        link = {"title": "Open", "url": LINKS[name]}
        panel.override_by_name(name, [model.DynamicConfigValue("links", [link])])
    return panel


if __name__ == "__main__":
    for name, text in dashboards().items():
        (FOLDER / name).write_text(text)
