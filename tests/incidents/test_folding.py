import pytest

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.incidents.folding import with_alerts
from graphsvc.model.findings import Alert
from graphsvc.model.placement import PlacedJob
from graphsvc.model.report import Incident

SINCE = 10_000.0
JOB = PlacedJob("1", "running", 0.0, None, SINCE, [0, 1], ["gpu/a/0", "gpu/b/0"], ["a", "b"])


def is_folded(name, part, start=SINCE + 60):
    incident = Incident("gpu/a/0", "gpu_thermal", "hardware", 0.9, SINCE, ["1"])
    incident.fault, alerts = incident.kind, [Alert("f", name, part, start)] * 2
    (incident,) = with_alerts([incident], [{"gpu/a/0"}], {"1": JOB}, alerts, CATALOGUE)
    assert incident.alert_counts == ({name: 1} if incident.alerts else {})
    return incident.alerts == ["f"]


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("GPUTemperatureHigh", "gpu/a/0"),
        ("gpu_clock_throttled", "gpu/a/0"),
        ("FanSpeedHigh", "host/a"),
        ("GpuPowerLow", "gpu/b/0"),
        ("TrainingStepSlow", "job/1"),
    ],
)
def test_alerts_about_the_fault_and_its_victims_are_folded(name, part):
    assert is_folded(name, part)


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("DiskAlmostFull", "host/a"),
        ("ClockNotSynchronised", "host/a"),
        ("GpuEccErrors", "gpu/a/0"),
        ("GPUTemperatureHigh", "gpu/b/0"),
        ("GpuPowerLow", "gpu/c/0"),
        ("TrainingStepSlow", "job/2"),
        ("Watchdog", ""),
    ],
)
def test_unrelated_alerts_are_left_out_even_on_the_same_host(name, part):
    assert not is_folded(name, part)


def test_an_alert_that_predates_the_fault_is_left_out():
    assert not is_folded("GpuPowerLow", "gpu/b/0", start=SINCE - 3600)
