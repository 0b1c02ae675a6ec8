"""What people run on a host after a job has failed, and how they collect it."""

import pytest

from graphsvc.ingest.collect.files import read_paths
from graphsvc.model.errors import InputError
from support.hardware_files import AT_1400, fixture_text, parse_bytes, parse_fixture, readings

XID = "NVRM: Xid (PCI:0000:3a:00): 79, pid=1, name=python, GPU has fallen off the bus."


def signs(parsed):
    events = (each for each in parsed.records.events if each.kind != "host_setting")
    return [(each.kind, each.part.local or each.part.owner, each.line) for each in events]


def settings(parsed):
    events = (each for each in parsed.records.events if each.kind == "host_setting")
    return {(e.part.owner, e.facts["name"], e.facts["of"]): e.facts["value"] for e in events}


def test_nvidia_smis_table():
    parsed = parse_fixture("nvidia-smi.txt", host="n1")

    # GPU 1 has only a broken fan sensor, and the X server is no tenant.
    assert signs(parsed) == [
        ("gpu_in_use", "0", 28),
        ("ecc_errors", "1", 13),
        ("gpu_lost", "2", 18),
    ]
    assert [gpu.pci for gpu in parsed.records.gpus] == ["0000:18:00", "0000:2a:00", "0000:3a:00"]
    assert settings(parsed) == {("n1", "driver", ""): "550.90.07", ("n1", "gpus", ""): "3"}
    first = {key[0]: value for key, value in readings(parsed).items() if key[1] == "0"}
    assert first == {
        "temperature": 51,
        "power": 612,
        "power_limit": 700,
        "memory_used": 70110,
        "utilization": 1,
    }


def test_two_rows_cut_out_of_an_older_drivers_table():
    rows = (
        "|   5  ERR!                On   | 00000000:91:00.0 Off |                 ERR! |\n"
        "|ERR!  ERR! ERR!    ERR! / ERR! |      0MiB / 81920MiB |    ERR!      Default |\n"
    )
    assert signs(parse_bytes(rows, host="n1")) == [("gpu_lost", "5", 2)]


def test_a_table_that_is_cut_short_does_not_count_gpus():
    head = "\n".join(fixture_text("nvidia-smi.txt").splitlines()[:12])
    assert list(settings(parse_bytes(head, host="n1"))) == [("n1", "driver", "")]


@pytest.mark.parametrize(
    ("gpu", "index", "pci"),
    [
        ("GPU 0000:04:00.0: GPU is lost.  Reboot the system to recover this GPU", "", "0000:04:00"),
        ("GPU0000:25:00.0: Unknown Error", "", "0000:25:00"),
        ("GPU4: 0000:1A:00.0: Unknown Error", "4", "0000:1a:00"),
    ],
)
def test_each_wording_of_an_unreachable_gpu(gpu, index, pci):
    (event,) = parse_bytes(f"Unable to determine the device handle for {gpu}\n").records.events
    assert (event.kind, event.part.local, event.part.pci) == ("gpu_lost", index, pci)


def test_nvidia_smis_query():
    parsed = parse_fixture("nvidia-smi-q.txt", host="n1")

    assert [sign[:2] for sign in signs(parsed)] == [
        ("gpu_in_use", "0"),
        *(
            (kind, "1")
            for kind in ("gpu_needs_reset", "ecc_errors", "remap_failed", "fabric_not_ready")
        ),
    ]
    values = readings(parsed)
    assert (values["clock", "0", ""], values["clock_events", "0", ""]) == (510, 0x4 | 0x8 | 0x40)
    assert (values["ecc_uncorrected", "0", ""], values["ecc_uncorrected", "1", ""]) == (0, 3)


def test_ports_and_their_mtus():
    verbs, links = (
        parse_fixture("ibv_devinfo.txt", host="n1"),
        parse_fixture("ip-addr.txt", host="n1"),
    )

    assert signs(verbs) == [("port_down", "mlx5_1", 22)]
    assert verbs.records.nics[0].guids == ("0xa088c203001234a0",)
    assert settings(verbs) == {("n1", "mtu", "mlx5_0"): "1024"}
    # eno2 was never switched on, and docker0 leads to no other host.
    assert signs(links) == [("port_down", "eth3", 7)]
    assert settings(links) == {("n1", "mtu", "eth2"): "9000"}
    assert links.records.hosts[0].aliases == ("10.2.0.12",)


def test_kubectl():
    described, listed = parse_fixture("kubectl-describe.txt"), parse_fixture("kubectl-get.txt")

    assert signs(described) == [
        ("pod_evicted", "tune-worker-1", 5),
        ("pod_failed", "", 4),
        ("node_not_ready", "n013", 19),
    ]
    assert "ephemeral-storage" in described.records.events[0].text
    assert [sign[:2] for sign in signs(listed)] == [
        ("pod_out_of_memory", "tune-worker-0"),
        ("job_ended", ""),
        ("node_not_ready", "n013"),
    ]
    assert {each.host: each.aliases[0] for each in listed.records.hosts} == {
        "n011": "tune-master-0",
        "n012": "tune-worker-0",
    }


def test_nccl_tests():
    (run,) = parse_fixture("nccl-tests.log").records.events
    assert (run.facts["hosts"], run.facts["gb_per_s"], run.line) == ("n011,n012", 48.0, 10)


@pytest.mark.parametrize(
    "collected",
    [
        lambda host, text: "".join(f"{host}: {line}\n" for line in text.splitlines()),
        lambda host, text: f"---------------\n{host} (1)\n---------------\n{text}",
        lambda host, text: f"=== {host} ===\n{text}",
        lambda host, text: f"root@{host}:~# show\n{text}",
    ],
    ids=["pdsh", "clush -b", "titles", "prompts"],
)
@pytest.mark.parametrize(
    "name", ["nvidia-smi.txt", "nvidia-smi-q.txt", "ibv_devinfo.txt", "ip-addr.txt"]
)
def test_several_hosts_in_one_file(name, collected):
    both = parse_bytes("".join(collected(host, fixture_text(name)) for host in ("n1", "n2")))
    alone = [e for host in ("n1", "n2") for e in parse_fixture(name, host=host).records.events]
    assert [(e.kind, e.part, e.text) for e in both.records.events] == [
        (e.kind, e.part, e.text) for e in alone
    ]


@pytest.mark.parametrize(
    ("prefix", "host", "time"),
    [
        ("", "", None),
        ("[ 8012.345678] ", "", None),
        ("n7: ", "n7", None),
        ("n7: [Mon Sep 21 14:00:00 2026] ", "n7", AT_1400),
        ("hosts/n7/log:[Mon Sep 21 14:00:00 2026] ", "n7", AT_1400),
        ("dmesg-n7.txt:412:[ 8012.345678] ", "n7", None),
        ("/var/log/kern.log:Sep 21 14:00:00 n7 kernel: [ 8012.345678] ", "n7", AT_1400),
        ("Mon 2026-09-21 14:00:00 UTC n7 kernel: ", "n7", AT_1400),
        ("[ 8012.345678] n7 kernel: ", "n7", None),
        ("2026-09-21T16:00:00,000000+02:00 ", "", AT_1400),
    ],
)
def test_a_kernel_line_with_each_prefix(prefix, host, time):
    (event,) = parse_bytes(prefix + XID, near=AT_1400).records.events
    assert (event.code, event.part.owner, event.time) == (79, host, time)


def test_plain_dmesg_tells_how_long_ago():
    (event,) = parse_bytes(f"[ 8000.000000] {XID}\n[98000.000000] usb 1-1: reset\n").records.events
    assert event.facts["age_s"] == 90_000


@pytest.mark.parametrize(
    ("name", "host"), [("gpu-6-dmesg.txt", "gpu-6"), ("dmesg-xid79.txt", "localhost")]
)
def test_a_files_name_may_be_the_only_one_to_name_its_host(tmp_path, name, host):
    (tmp_path / name).write_text(XID)
    assert read_paths([tmp_path]).records.events[0].part.owner == host


def test_a_process_tells_which_host_a_kernel_log_is_from(tmp_path):
    init = "NCCL INFO comm 0x1 rank {} nranks 2 cudaDev 0 busId 3a000 - Init COMPLETE\n"
    lines = (f"n{n}:410{n}:410{n} [0] {init.format(n)}" for n in (0, 1))
    (tmp_path / "job.log").write_text("".join(lines))
    (tmp_path / "dmesg.txt").write_text(XID.replace("pid=1", "pid=4101"))
    assert [event.part.owner for event in read_paths([tmp_path]).records.events] == ["n1"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(bytes(range(256)) * 400, "binary"), (b"NCCL WARN " * 500_000, "a line longer than")],
    ids=["binary", "one long line"],
)
def test_a_file_that_is_no_log_says_why(tmp_path, data, cause):
    (tmp_path / "job.log").write_bytes(data)
    with pytest.raises(InputError, match=rf"job\.log.*{cause}"):
        read_paths([tmp_path / "job.log"])
