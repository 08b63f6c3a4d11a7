"""Gives a simulated Orin the real CUDA 12.6 and cuDNN 9, in JetPack 6's layout."""

import tempfile
import zipfile
from pathlib import Path

from rig.board import Board
from rig.cuda import install_toolkit
from rig.engine import run_docker

from tools.conda import ensure_conda_prefix
from tools.pypi import download_wheel

LIBRARIES = ("libcublas-dev", "libcufft-dev", "libcurand-dev", "libcusparse-dev", "cuda-nvrtc-dev")
CUDNN = ("cuda-version=12.6", "cudnn=9.10")
# The versions in onnxruntime's cmake/deps.txt.
HEADER_WHEELS = ("nvidia-cutlass==3.5.1.0", "nvidia-cudnn-frontend==1.7.0")
# The wheel has cudnn-frontend's headers, without the target that onnxruntime links to.
CUDNN_FRONTEND_TARGET = """
add_library(cudnn_frontend INTERFACE)
target_include_directories(cudnn_frontend INTERFACE include)
target_link_libraries(cudnn_frontend INTERFACE CUDA::nvrtc)
"""
# glibc 2.41, which no JetPack has, declares these four functions too, and with noexcept.
MATCH_GLIBC = r"""
sed -i -E 's/^(extern .* (sin|cos)pif?\((double|float) x\));/\1 noexcept;/' \
  /usr/local/cuda/include/crt/math_functions.h
"""
PROFILE_SERVICE = """
install -m 666 /dev/null /opt/profile/commands.log
install -m 666 /dev/null /opt/profile/steps.log
mkdir /etc/systemd/system/edgelab-build-.service.d
cat > /etc/systemd/system/edgelab-build-.service.d/profile.conf <<END
[Service]
Environment=BASH_ENV=/opt/profile/step.sh
END
"""


def install_cuda(board: Board) -> None:
    install_toolkit(board, LIBRARIES)
    cudnn = ensure_conda_prefix("cudnn", CUDNN)
    board.run("rm /usr/include/cudnn* /usr/include/*/cudnn*")
    for pattern, directory in (("include/cudnn*", "include"), ("lib/libcudnn*", "lib/x86_64-linux-gnu")):
        for path in cudnn.glob(pattern):
            run_docker("cp", path, f"{board.container}:/usr/{directory}/")
    board.run("echo /usr/local/cuda/lib64 > /etc/ld.so.conf.d/cuda.conf && ldconfig")


def prepare_builder(board: Board) -> None:
    board.run(MATCH_GLIBC)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory, "wheels")
        for requirement in HEADER_WHEELS:
            with zipfile.ZipFile(download_wheel(requirement, "3.12", "manylinux_2_28_x86_64")) as wheel:
                wheel.extractall(directory)
        (directory / "CMakeLists.txt").write_text(CUDNN_FRONTEND_TARGET)
        run_docker("cp", directory, f"{board.container}:/opt/wheels")
    run_docker("cp", Path(__file__).with_name("on_board"), f"{board.container}:/opt/profile")
    board.run(PROFILE_SERVICE)
