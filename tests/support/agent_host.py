"""A host for the agent: NVML replayed from a real H100's answers, and a made-up sysfs."""

import json
import queue
from functools import partial
from types import SimpleNamespace

import pynvml

from support import FIXTURES

UUID = "GPU-00000000-1111-2222-3333-444444444444"
UNSUPPORTED = {"code": pynvml.NVML_ERROR_NOT_SUPPORTED}
LOST = {"code": pynvml.NVML_ERROR_GPU_IS_LOST}


class ReplayedDriver:
    """`calls[i]` holds GPU i's answers. The recording has no events, so `xids[i]` supplies them."""

    def __init__(self, monkeypatch, gpus=1):
        recording = (FIXTURES / "agent" / "h100-nvml-calls.json").read_text()
        self.calls = [json.loads(recording.replace(UUID, UUID[:-1] + str(i))) for i in range(gpus)]
        for calls in self.calls:
            # Only version 1 was recorded. nvidia-smi showed all of its `used` as reserved.
            reserved = calls["nvmlDeviceGetMemoryInfo()"]["value"]["used"]
            answer = {"value": {"reserved": reserved, "used": 0}}
            calls[f"nvmlDeviceGetMemoryInfo({pynvml.nvmlMemory_v2})"] = answer
        self.xids = [queue.Queue() for _ in range(gpus)]
        recorded = {key.partition("(")[0] for key in self.calls[0]}
        functions = {name: partial(self.answer, name) for name in recorded} | {
            "nvmlInit": lambda: None,
            "nvmlSystemGetDriverVersion": lambda: self.calls[0]["nvmlSystemGetDriverVersion"][
                "value"
            ],
            "nvmlDeviceGetCount": lambda: gpus,
            "nvmlDeviceGetHandleByIndex": lambda index: index,
            "nvmlDeviceGetFieldValues": self.fields,
            "nvmlDeviceGetGpuFabricInfoV": self.fabric,
            "nvmlEventSetCreate": list,
            "nvmlDeviceRegisterEvents": lambda gpu, kinds, event_set: event_set.append(gpu),
            "nvmlEventSetWait_v2": self.wait,
        }
        for name, function in functions.items():
            monkeypatch.setattr(pynvml, name, function)

    def answer(self, name, gpu, *arguments):
        entry = self.calls[gpu].get(f"{name}({','.join(map(str, arguments))})", UNSUPPORTED)
        if callable(entry):
            return entry()
        if "code" in entry:
            raise pynvml.NVMLError(entry["code"])
        value = entry["value"]
        return SimpleNamespace(**value) if isinstance(value, dict) else value

    def fields(self, gpu, wanted):
        recorded = {one["id"]: one for one in self.calls[gpu]["nvmlDeviceGetFieldValues"].values()}
        answers = [pynvml.c_nvmlFieldValue_t() for _ in wanted]
        for answer, (identifier, _) in zip(answers, wanted, strict=True):
            entry = recorded[identifier]
            answer.nvmlReturn, answer.valueType = entry["nvmlReturn"], entry["valueType"]
            answer.value.ullVal = entry["value"] or 0
        return answers

    def fabric(self, gpu, pointer):
        recorded, fabric = self.answer("nvmlDeviceGetGpuFabricInfoV", gpu), pointer._obj
        fabric.clusterUuid[:] = recorded.clusterUuid
        fabric.cliqueId, fabric.state = recorded.cliqueId, recorded.state

    def wait(self, event_set, milliseconds):
        try:
            return SimpleNamespace(eventData=self.xids[event_set[0]].get(timeout=0.05))
        except queue.Empty:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_TIMEOUT) from None


SYSFS = {
    "mlx5_0/node_guid": "0c42:a103:0011:2230",
    "mlx5_0/fw_ver": "28.39.1002",
    "mlx5_0/device/net/ib0/dev_port": "0",
    "mlx5_0/ports/1/gids/0": "fe80:0000:0000:0000:0c42:a103:0011:2231",
    "mlx5_0/ports/1/state": "4: ACTIVE",
    "mlx5_0/ports/1/phys_state": "5: LinkUp",
    "mlx5_0/ports/1/rate": "400 Gb/sec (4X NDR)",
    "mlx5_0/ports/1/counters/port_xmit_data": "4611686018427387903",
    "mlx5_0/ports/1/counters/symbol_error": "7",
    "mlx5_0/ports/1/counters/link_downed": "N/A (no PMA)",
    "mlx5_0/ports/1/counters/port_rcv_errors/unreadable": "",
    "rocep9s0/node_guid": "0c42:a103:0011:2240",
    "rocep9s0/ports/1/gids/0": "0000:0000:0000:0000:0000:0000:0000:0000",
    "rocep9s0/ports/1/gid_attrs/ndevs/0": "enp9s0",
    "rocep9s0/ports/1/state": "1: DOWN",
    "rocep9s0/ports/1/rate": "2.5 Gb/sec (1X SDR)",
    "rocep9s0/ports/1/hw_counters/rp_cnp_handled": "12",
}


def write_sysfs(root):
    for name, text in SYSFS.items():
        path = root / "class" / "infiniband" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    return root
