import subprocess
import sys
import tarfile
import time

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.builds import distcc_relay, distcc_server
from ansible_collections.edgelab.boards.plugins.module_utils.builds.compilers import prepare_compilers
from ansible_collections.edgelab.boards.plugins.module_utils.builds.distcc import Distcc
from ansible_collections.edgelab.boards.plugins.module_utils.builds.distcc_client import render_apt_sources
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.module_utils.system.build_paths import BuildPaths
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.helpers import should_compile_locally

BIONIC = {"ID": "ubuntu", "UBUNTU_CODENAME": "bionic"}
JETSON_SOURCES = """\
http://ports.ubuntu.com/ubuntu-ports/ bionic
http://ports.ubuntu.com/ubuntu-ports/ bionic
http://ports.ubuntu.com/ubuntu-ports/ bionic-updates
http://ports.ubuntu.com/ubuntu-ports/ bionic-backports
https://repo.download.nvidia.com/jetson/common/ r32.7
"""


def test_apt_sources_for_amd64_use_main_archive_and_ubuntu_key():
    options = "[arch=amd64 target=Packages signed-by=/usr/share/keyrings/ubuntu-archive-keyring.gpg]"
    assert render_apt_sources(JETSON_SOURCES, BIONIC, "amd64", {}).splitlines() == [
        f"deb {options} http://archive.ubuntu.com/ubuntu/ {suite} main universe"
        for suite in ("bionic", "bionic-updates")
    ]


@pytest.mark.parametrize(
    ("listing", "arch", "mirrors", "address"),
    [
        (JETSON_SOURCES, "arm64", {}, "http://ports.ubuntu.com/ubuntu-ports/"),
        ("https://mirror.lab/ubuntu-ports/ bionic", "amd64", {}, "https://mirror.lab/ubuntu/"),
        (
            JETSON_SOURCES,
            "amd64",
            {"http://archive.ubuntu.com/": "http://mirror.lab/"},
            "http://mirror.lab/ubuntu/",
        ),
    ],
)
def test_apt_sources_use_board_mirror_and_configured_mirrors(listing, arch, mirrors, address):
    assert f"] {address} bionic main" in render_apt_sources(listing, BIONIC, arch, mirrors)


def test_apt_sources_require_distribution_archive():
    with pytest.raises(ProvisioningError, match="no apt source for bionic"):
        render_apt_sources("https://repo.download.nvidia.com/jetson/common/ r32.7", BIONIC, "amd64", {})


@pytest.mark.parametrize(
    ("flags", "is_local"),
    [("-mcpu=native", True), ("-O2 -march=native+crypto", True), ("-O2 -mcpu=cortex-a57", False)],
)
def test_native_flags_force_local_compile(tmp_path, flags, is_local):
    distcc = {"helpers": [{"slots": 2}], "client": "distcc", "compiles_too": False}
    plan = {"control": "/c", "tree": str(tmp_path), "triplet": "t", "ccache_size": 0}
    environment = prepare_compilers(plan, Distcc(distcc, BuildPaths.from_plan(plan)), 1, 2)
    (tmp_path / "ccache").write_text('#!/bin/sh\necho "$DISTCC_HOSTS"')
    (tmp_path / "ccache").chmod(0o755)
    hosts = subprocess.check_output(
        [environment["CXX"], *flags.split()], env={**environment, "PATH": tmp_path}
    )
    assert (b"@helper0" not in hosts) == is_local


@pytest.mark.parametrize(
    ("directory", "is_probe"),
    [
        ("b/CMakeFiles/CMakeScratch/TryCompile-a1B2c3", True),
        ("b/CMakeFiles/CMakeTmp", True),
        ("b/CMakeFiles/3.28.4/CompilerIdCXX", True),
        ("b", False),
        ("b/third_party/CompilerIdentity", False),
    ],
)
def test_cmake_probes_bypass_ccache(tmp_path, directory, is_probe):
    plan = {"triplet": subprocess.getoutput("g++ -dumpmachine"), "ccache_size": 0}
    plan |= {"control": "/c", "tree": str(tmp_path)}
    environment = prepare_compilers(plan, Distcc(None, BuildPaths.from_plan(plan)), 1, 0)
    (tmp_path / "ccache").write_text("#!/bin/sh\necho cached")
    (tmp_path / "ccache").chmod(0o755)
    (tmp_path / directory).mkdir(parents=True)
    output = subprocess.check_output(
        [environment["CXX"], "-dumpmachine"], env={"PATH": tmp_path}, cwd=tmp_path / directory, text=True
    )
    assert output.strip() == (plan["triplet"] if is_probe else "cached")


def test_helper_slots_add_to_local_jobs_within_sshd_session_limit():
    plan = {"helpers": [{"slots": 20}, {"slots": 2}], "client": "distcc", "compiles_too": True}
    hosts = Distcc(plan, BuildPaths("/c", "/t")).get_environment(3)["DISTCC_HOSTS"].split()
    assert hosts[0] == "--localslots=3"
    assert hosts[2:] == [
        "@helper0-0/8,lzo",
        "@helper0-1/8,lzo",
        "@helper0-2/4,lzo",
        "@helper1-0/2,lzo",
        "localhost/3",
    ]


def test_slow_builder_does_not_compile_locally():
    assert should_compile_locally(3, 4) and not should_compile_locally(3, 48)


@pytest.mark.parametrize("compiles_cuda", [True, False])
def test_only_root_for_cuda_has_shell(tmp_path, monkeypatch, compiles_cuda):
    monkeypatch.setattr(distcc_server, "run_command", lambda *_, **__: "")
    with tarfile.open(tmp_path / "compiler.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("usr/bin/dash"))
    distcc_server._create_root(str(tmp_path / "compiler.tar"), str(tmp_path / "root"), "t", compiles_cuda)
    assert (tmp_path / "root/bin/dash").exists() == compiles_cuda
    assert ("/bin/dash" in (tmp_path / "root/compilers").read_text()) == compiles_cuda


def test_relay_refuses_jobs_while_board_is_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(distcc_relay, "is_board_in_use", lambda: True)
    monkeypatch.setenv("SUDO_UID", "0")
    arguments = str(tmp_path / "socket"), str(int(time.time()) + 600)
    with pytest.raises(SystemExit, match="Someone is using"):
        distcc_relay.main(*arguments, "1000")
    # A workstation goes on to connect.
    with pytest.raises(FileNotFoundError):
        distcc_relay.main(*arguments)


def test_relay_rejects_expired_lease(tmp_path):
    distcc_server.write_relay(str(tmp_path / "relay.py"))
    command = [sys.executable, "-IS", tmp_path / "relay.py", tmp_path / "socket", str(int(time.time()) - 1)]
    assert "time on the helper is over" in subprocess.run(command, capture_output=True, text=True).stderr
