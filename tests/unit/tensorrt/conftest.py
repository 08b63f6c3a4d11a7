import hashlib
import shutil

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core import commands
from rig.fakes import tensorrt as fake_tensorrt

TRIPLET = "aarch64-linux-gnu"


@pytest.fixture(scope="session")
def install_release(tmp_path_factory):
    """Return a function that installs a fake TensorRT under `root`. Each version is compiled once."""
    build_directories = {}

    def install_version(version, root):
        if version not in build_directories:
            build_directories[version] = tmp_path_factory.mktemp("tensorrt")
            fake_tensorrt.install_tensorrt(build_directories[version], version, TRIPLET, "g++", "3.6")
        shutil.rmtree(root / "usr", ignore_errors=True)
        shutil.copytree(build_directories[version] / "usr", root / "usr", symlinks=True)
        return root / "usr/include" / TRIPLET, root / "usr/lib" / TRIPLET

    return install_version


@pytest.fixture
def register_package(tmp_path, monkeypatch):
    """Return a function that records the files of `directory` in a database for the real dpkg-query."""

    def register_directory(directory):
        info_directory = tmp_path / "dpkg/info"
        info_directory.mkdir(parents=True)
        (info_directory / "format").write_text("1\n")
        (info_directory.parent / "status").write_text(
            "Package: libnvinfer-dev\nStatus: install ok installed\nArchitecture: arm64\nMulti-Arch: same\n"
            "Version: 6.0.1-1+cuda10.0\nMaintainer: nobody\nDescription: headers\n\n"
        )
        files = sorted(directory.rglob("*.h"))
        (info_directory / "libnvinfer-dev:arm64.list").write_text("".join(f"{path}\n" for path in files))
        (info_directory / "libnvinfer-dev:arm64.md5sums").write_text(
            "".join(f"{hashlib.md5(path.read_bytes()).hexdigest()}  {str(path)[1:]}\n" for path in files)
        )
        monkeypatch.setitem(commands.ENVIRONMENT, "DPKG_ADMINDIR", str(info_directory.parent))

    return register_directory
