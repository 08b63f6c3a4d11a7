"""wheel_verify and NVIDIA's cuobjdump list the same GPU code."""

import re
import subprocess
import zipfile
from collections import Counter

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.elf import read_binary

from tests.unit.verify.pypi import ARM, download_wheel
from tools.conda import ensure_conda_prefix

BUILDS = [
    ("12.6", "-gencode arch=compute_53,code=sm_53"),
    ("12.6", "-gencode arch=compute_53,code=compute_53"),
    ("12.6", "-gencode arch=compute_62,code=[sm_62,sm_72,compute_62] -Xfatbin -compress-all"),
    ("12.6", "-arch=sm_87 -Xfatbin -compress=false"),
    ("12.6", "-arch=sm_87 -rdc=true"),
    ("12.6", "-arch=sm_90a"),
    ("13.0", "-arch=sm_87 --compress-mode=size -Xfatbin -compress-all"),
    ("13.0", "-arch=sm_110 --compress-mode=speed -Xfatbin -compress-all"),
    ("13.0", "-arch=sm_110a"),
    ("13.0", "-gencode arch=compute_100f,code=[sm_100f,compute_100f] -gencode arch=compute_120f,code=sm_121"),
]
LIBRARIES = [
    (("onnxruntime-gpu==1.32.0", "3.12", "manylinux_2_34_aarch64"), "libonnxruntime_providers_cuda.so"),
    (("onnxruntime-gpu==1.18.0", "3.10", "manylinux_2_28_x86_64"), "libonnxruntime_providers_cuda.so"),
    (("nvidia-nccl-cu12==2.26.5", "3.10", ARM), "libnccl.so.2"),
    (("paddlepaddle-gpu==2.4.2", "3.8", "manylinux1_x86_64"), "libpaddle.so"),
]


def ensure_toolkit(version):
    return (
        ensure_conda_prefix(f"nvcc-{version}", [f"cuda-nvcc={version}", f"cuda-cuobjdump={version}"]) / "bin"
    )


def assert_matches_cuobjdump(library, version):
    listing = subprocess.check_output([ensure_toolkit(version) / "cuobjdump", library], text=True)
    matches = re.findall(r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)", listing)
    expected = Counter(("sm_" if kind == "elf" else "compute_") + arch for kind, arch in matches)
    actual = Counter()
    with library.open("rb") as file:
        for targets, count in read_binary(file, library.name).fatbins.items():
            actual.update({str(target): count for target in targets})
    assert expected
    assert actual == expected


@pytest.mark.parametrize(("version", "flags"), BUILDS)
def test_binaries_from_nvcc(tmp_path, version, flags):
    for name in ("one", "two"):
        (tmp_path / f"{name}.cu").write_text(f"__global__ void {name}(float *x) {{ *x += 1; }}\n")
    (compiler,) = ensure_toolkit(version).glob("*-conda-linux-gnu-g++")
    command = [
        ensure_toolkit(version) / "nvcc",
        "-ccbin",
        compiler,
        "-shared",
        "-Xcompiler",
        "-fPIC",
        *flags.split(),
    ]
    subprocess.run([*command, "one.cu", "two.cu", "-o", "kernels.so"], cwd=tmp_path, check=True)
    assert_matches_cuobjdump(tmp_path / "kernels.so", version)


@pytest.mark.parametrize(("release", "name"), LIBRARIES, ids=[release[0] for release, _ in LIBRARIES])
def test_published_libraries(tmp_path, release, name):
    with zipfile.ZipFile(download_wheel(*release)) as archive:
        (member,) = [member for member in archive.namelist() if member.endswith(f"/{name}")]
        library = tmp_path / archive.extract(member, tmp_path)
    assert_matches_cuobjdump(library, "13.0" if "1.32" in release[0] else "12.6")
    library.unlink()
