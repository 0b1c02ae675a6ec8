"""The output of dcgmi diag, nccl-tests and ib_write_bw, written after each tool's layout."""

import json
import time

from support.hardware_files import fixture_text

_RULE = "-" * 87
LEVEL_3 = ("software", "memory", "pcie", "diagnostic", "targeted_power")


def stamp(at):
    return time.strftime("# started %Y-%m-%dT%H:%M:%SZ\n", time.gmtime(at)) if at else ""


def diag_table(*rows, gpus=8):
    rule = f"+{'-' * 27}+{'-' * 48}+"
    head = (("Diagnostic", "Result"), ("GPU Device IDs Detected", ",".join(["2330"] * gpus)))
    lines = [f"| {name:<25} | {value:<46} |" for name, value in (*head, *rows)]
    return "\n".join([rule, lines[0], rule.replace("-", "="), *lines[1:], rule, ""])


def diag_json(tests=LEVEL_3, gpus=8, at=None, **statuses):
    """Of DCGM 4. `statuses` are those of GPU 1, by test."""
    entries = [
        {
            "name": name,
            "results": [
                {"entity_group": "GPU", "entity_id": gpu, "status": status if gpu == 1 else "Pass"}
                for gpu in range(gpus)
            ],
            "test_summary": {"status": status},
        }
        for name in tests
        for status in [statuses.get(name, "Pass")]
    ]
    report = {"DCGM Diagnostic": {"test_categories": [{"category": "Hardware", "tests": entries}]}}
    return stamp(at) + json.dumps(report, indent=1)


def nccl(one, other, rate=48.0, at=None):
    """At a rate of 0, the run fails."""
    text = fixture_text("nccl-tests.log").replace("n011", one).replace("n012", other)
    if not rate:
        text = (
            text.partition("#  \x20    size")[0] + f"{other}: Test NCCL failure common.cu:401 ''\n"
        )
    return stamp(at) + text.replace("48.00", f"{rate:.2f}")


def write_bw(lid, peer_lid, rate=390.0, at=None, device="mlx5_0", unit="Gb"):
    queue = f"QPN 0x{lid + peer_lid:04x} PSN 0x{lid * peer_lid + int(at or 0) % 9999:x}"
    return f"""{stamp(at)}{_RULE}
                    RDMA_Write BW Test
 Dual-port       : OFF\t\tDevice         : {device}
 Number of qps   : 4\t\tTransport type : IB
{_RULE}
 local address: LID 0x{lid:02x} {queue} RKey 0x1fff00 VAddr 0x007f0000010000
 remote address: LID 0x{peer_lid:02x} {queue} RKey 0x1fff00 VAddr 0x007f0000010000
{_RULE}
 #bytes     #iterations    BW peak[{unit}/sec]    BW average[{unit}/sec]   MsgRate[Mpps]
 65536      4159603          0.00               {rate:.2f} \t\t   0.693268
{_RULE}
"""
