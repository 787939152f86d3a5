"""What there is to run on."""

import ctypes
import os
from dataclasses import dataclass
from pathlib import Path

from benchmark import Error


@dataclass(frozen=True)
class Machine:
    kind: str
    """`cpu` or `cuda`, as tbrun's --device spells them."""
    name: str
    cores: int
    gpus: int

    def __str__(self) -> str:
        if self.kind == "cuda":
            return f"{self.gpus} x {self.name}, with {self.cores} cores"
        return f"{self.cores} cores of {self.name}"


def find_machine(device: str) -> Machine:
    """`device` is `cpu`, `cuda` or `auto`."""
    cores = len(os.sched_getaffinity(0))
    if device != "cpu" and (names := gpu_names()):
        return Machine("cuda", names[0], cores, len(names))
    if device == "cuda":
        raise Error("--device cuda: there is no NVIDIA driver, or it finds no GPU")
    return Machine("cpu", _cpu_name(), cores, gpus=0)


def gpu_names() -> list[str]:
    """Asks the driver, which honours CUDA_VISIBLE_DEVICES as nvidia-smi does not."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count = ctypes.c_int()
    if driver.cuInit(0) != 0 or driver.cuDeviceGetCount(ctypes.byref(count)) != 0:
        return []
    names = []
    for ordinal in range(count.value):
        gpu, name = ctypes.c_int(), ctypes.create_string_buffer(256)
        driver.cuDeviceGet(ctypes.byref(gpu), ordinal)
        driver.cuDeviceGetName(name, len(name), gpu)
        names.append(name.value.decode())
    return names


def _cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
