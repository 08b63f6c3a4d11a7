"""How the playbooks scale with the number and the size of a board's stacks."""

import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from rig.cuda import DRIVER_HEADERS, install_toolkit
from rig.fakes import tensorrt_tools
from rig.fakes.wheels import copy_wheel_with_files
from rig.lab import Lab

from benchmarks.provisioning import LABS
from benchmarks.scale_boards import time_playbook
from benchmarks.timing import Cases, require_unchanged
from tools.debian import ensure_debian_source
from tools.pypi import download_wheel


def measure_cases() -> Cases:
    with Lab(LABS / "stacks.yml") as lab, tempfile.TemporaryDirectory() as directory:
        yield from _measure_all_stacks(lab, Path(directory))
        yield from _measure_large_wheels(lab, Path(directory))


def _measure_all_stacks(lab: Lab, directory: Path) -> Cases:
    install_toolkit(lab["orin"], DRIVER_HEADERS)
    # NVIDIA's stub of the driver loads, and returns an error from every call.
    lab["orin"].run("cp /usr/local/cuda/lib64/stubs/libcuda.so /usr/lib/libcuda.so.1 && ldconfig")
    sources = {
        "nccl_source": ensure_debian_source("nvidia-nccl", "trixie", "contrib"),
        "torch2trt_torch_wheel": tensorrt_tools.make_torch_wheel(directory, "2.4.0", "12"),
        "torch2trt_source": tensorrt_tools.pack_source_tree(directory, "torch2trt"),
        "onnx_tensorrt_protobuf_source": tensorrt_tools.pack_protobuf_source(directory, "3.20.3"),
        **tensorrt_tools.pack_parser_sources(directory, 10),
    }
    yield "site, every stack, empty store", time_playbook(lab, "site", "--limit=orin", sources)
    for playbook in ("site", "audit", "benchmark"):
        timing = time_playbook(lab, playbook, "--limit=orin", sources)
        yield f"{playbook}, every stack, converged", require_unchanged(timing)


def _measure_large_wheels(lab: Lab, directory: Path) -> Cases:
    for megabytes in (100, 1000):
        # In a worker process, since the timed command would inherit this one's peak memory.
        with ProcessPoolExecutor(1) as pool:
            wheel = pool.submit(_make_padded_wheel, directory, megabytes).result()
        time_site = partial(time_playbook, lab, "site", "--limit=large", {"ort_build_wheel": wheel})
        yield f"site, a {megabytes} MB wheel, new", time_site()
        yield f"site, a {megabytes} MB wheel, converged", require_unchanged(time_site())


def _make_padded_wheel(directory: Path, megabytes: int) -> Path:
    random_bytes = random.Random(megabytes).randbytes(10**7)
    padding = {f"onnxruntime/weights/{index}.bin": random_bytes for index in range(megabytes // 10)}
    return copy_wheel_with_files(
        download_wheel("onnxruntime==1.19.2", "3.9", "manylinux_2_27_x86_64"), directory, padding
    )
