"""Tarballs with the real components from PyPI: TensorRT 8.4's libraries and bindings, and TensorFlow for uff.

The headers and uff are fakes, and so are cuBLAS and cuDNN, which nothing calls without a GPU.
"""

import re
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from rig.engine import DOCKER
from rig.fakes import tensorrt
from rig.fakes.tensorrt_tarballs import build_shared_library, make_tarball
from rig.fakes.wheels import make_wheel
from rig.lab import Lab

from tests.prove.tensorrt_tools.old_python import INSTALL_FAKE_PYTHON_DEV
from tools.pypi import download_wheel

PYTHON = "/opt/edgelab/venv/bin/python"
CUDA_LIBRARIES = ("libcublas.so.11", "libcublasLt.so.11", "libcudnn.so.8", "libcudart.so.10.0")
PRINT_MAPS_SCRIPT = "import tensorrt; print(tensorrt.__version__, open('/proc/self/maps').read())"
# Every attribute of TensorRT 8's bindings that the smoke tests use.
API_ACCESS_SCRIPT = """
import tensorrt as t
t.NetworkDefinitionCreationFlag.EXPLICIT_BATCH, t.ElementWiseOperation.PROD, t.ElementWiseOperation.SUM, t.float32
t.Builder.create_network, t.Builder.create_builder_config, t.Builder.build_serialized_network
t.INetworkDefinition.add_input, t.INetworkDefinition.add_elementwise, t.INetworkDefinition.mark_output
t.Runtime.deserialize_cuda_engine, t.ICudaEngine.get_binding_index, t.IExecutionContext.execute_v2
t.OnnxParser.parse, t.OnnxParser.num_errors, t.OnnxParser.get_error, t.ParserError.desc
"""


def create_real_tarball(directory):
    top_directory = directory / "TensorRT-8.4.1.5"
    tensorrt.write_files(top_directory / "include", tensorrt.render_headers((8, 4, 1, 5)))
    (top_directory / "lib").mkdir()
    with zipfile.ZipFile(download_wheel("nvidia-tensorrt==8.4.1.5", "3.9", "manylinux_2_17_x86_64")) as wheel:
        for name in ("nvinfer", "nvinfer_plugin", "nvonnxparser", "nvparsers"):
            (top_directory / f"lib/lib{name}.so.8.4.1").write_bytes(wheel.read(f"tensorrt/lib{name}.so.8"))
            for symlink_name in (f"lib{name}.so", f"lib{name}.so.8"):
                (top_directory / "lib" / symlink_name).symlink_to(f"lib{name}.so.8.4.1")
        bindings = {name: wheel.read(name) for name in ("tensorrt/__init__.py", "tensorrt/tensorrt.so")}
    make_wheel(top_directory / "python", "tensorrt", "8.4.1.5", files=bindings, tag="cp39-none-linux_x86_64")
    # The file name has no CUDA version, so it must be read from the libraries.
    with tarfile.open(directory / "real.tar", "w") as archive:
        archive.add(top_directory, top_directory.name)
    return directory / "real.tar"


def create_cuda_libraries(directory, plugins):
    symbols = subprocess.check_output(["nm", "-D", "--undefined-only", plugins], text=True)
    for library in CUDA_LIBRARIES:
        names = re.findall(rf"(\w+)@+{re.escape(library)}$", symbols, re.MULTILINE)
        (directory / "versions").write_text(f"{library} {{ global: *; }};")
        source = "".join(f'extern "C" void {name}() {{}}\n' for name in names)
        build_shared_library(
            directory / "lib64" / library, source, [f"-Wl,--version-script={directory}/versions"]
        )
    return directory / "lib64"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("tarballs")


@pytest.fixture(scope="module")
def tarballs(directory):
    return {
        "real_tarball": create_real_tarball(directory),
        "old_tarball": make_tarball(directory, "5.1.5.0", "10.0"),
    }


@pytest.fixture(scope="module")
def lab(directory, tarballs):
    libraries = create_cuda_libraries(directory, directory / "TensorRT-8.4.1.5/lib/libnvinfer_plugin.so")
    with Lab(Path(__file__).with_name("hosts.yml")) as lab:
        for name, cuda in {"real": "11.6", "old": "10.0"}.items():
            lab[
                name
            ].run(f"""set -e; mkdir -p /usr/local/cuda; echo CUDA Version {cuda} > /usr/local/cuda/version.txt
                printf '#define CUDNN_%s\\n' 'MAJOR 8' 'MINOR 4' 'PATCHLEVEL 1' > /usr/include/cudnn.h""")
            subprocess.run([*DOCKER, "cp", libraries, f"{lab[name].container}:/usr/local/cuda/"], check=True)
        lab["old"].run(INSTALL_FAKE_PYTHON_DEV)
        assert lab.playbook(extra_vars=tarballs).rc == 0
        yield lab


def test_real_bindings_load_the_tarball_library_and_have_the_smoke_test_api(lab):
    script = API_ACCESS_SCRIPT + PRINT_MAPS_SCRIPT
    output = lab["real"].run(f"{PYTHON} -B -", stdin=script).stdout
    assert output.startswith("8.4.1.5 ")
    assert "/opt/edgelab/tensorrt-releases/8.4.1.5/lib/libnvinfer.so.8.4.1" in output


def test_real_bindings_use_a_preloaded_parser(lab):
    script = "import ctypes; ctypes.CDLL('/tmp/libnvonnxparser.so')\n" + PRINT_MAPS_SCRIPT
    maps = lab["real"].run(
        f"cp /opt/edgelab/tensorrt/lib/libnvonnxparser.so /tmp && {PYTHON} -B -", stdin=script
    )
    assert set(re.findall(r"/\S*libnvonnxparser\S*", maps.stdout)) == {"/tmp/libnvonnxparser.so"}


def test_real_tensorrt_fails_the_smoke_test_without_a_gpu(lab, tarballs):
    lab["real"].run("printf '#!/bin/sh\\necho 7.5\\n' > /usr/bin/nvidia-smi; chmod +x /usr/bin/nvidia-smi")
    run = lab.playbook(limit="real", extra_vars={**tarballs, "boards_device": "gpu"})
    assert run.rc != 0
    assert "TensorRT could not start on the GPU" in " ".join(run.output.split())


def test_uff_gets_a_working_tensorflow_on_python_3_6(lab):
    script = "import uff, tensorflow as tf; print(tf.__version__, tf.Session().run(tf.constant(6) * 7))"
    assert lab["old"].run(f"{PYTHON} -B -", stdin=script).stdout.split() == ["1.14.0", "42"]
