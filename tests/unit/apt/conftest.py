"""The real apt and dpkg, on a root directory and a repository of their own."""

import hashlib
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core import commands, paths
from ansible_collections.edgelab.boards.plugins.module_utils.resources.base import converge
from ansible_collections.edgelab.boards.plugins.module_utils.resources.packages import AptPackages
from ansible_collections.edgelab.boards.plugins.module_utils.system import apt, apt_errors, dpkg
from rig.servers import serve_in_background


class AptRoot:
    def __init__(self, path, url):
        self.path, self.url = path, url
        self.write("etc/apt/sources.list", f"deb [trusted=yes] {url}/repository ./\n")
        for name in ("repository/Packages", "var/lib/dpkg/status", "var/lib/dpkg/available"):
            self.write(name, "")
        for name in (
            "lib/dpkg/updates",
            "lib/dpkg/info",
            "lib/apt/lists/partial",
            "cache/apt/archives/partial",
            "log/apt",
        ):
            (path / "var" / name).mkdir(parents=True)
        (path / "etc/apt/apt.conf.d").mkdir()
        self.write("bin/ldconfig", f"#!/bin/sh\ntouch {path}/ldconfig-ran\n").chmod(0o755)
        self.write(
            "apt.conf",
            f'Dir "{path}/"; Dir::State::status "{path}/var/lib/dpkg/status"; Debug::NoLocking "true";\n'
            f'APT::Sandbox::User "root"; Acquire::Retries "0"; Acquire::Languages "none"; Dpkg::Use-Pty "0";\n'
            f'DPkg::Options {{ "--root={path}"; "--log=/dev/null"; "--force-not-root"; "--force-unsafe-io";\n'
            '"--force-script-chrootless"; };\n',
        )

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as stream:
            stream.write(text)
        return path

    def add_installed(self, name, version, fields="", status="install ok installed"):
        self.write("var/lib/dpkg/status", f"{render_control(name, version, fields)}Status: {status}\n\n")
        self.write(f"var/lib/dpkg/info/{name}.list", "")

    def publish(self, name, version, fields="", postinst=None):
        control, source = render_control(name, version, fields), f"sources/{name}_{version}"
        self.write(f"{source}/DEBIAN/control", control).parent.chmod(0o755)
        if postinst:
            self.write(f"{source}/DEBIAN/postinst", f"#!/bin/sh\n{postinst}\n").chmod(0o755)
        deb = self.path / f"repository/{name}_{version}_all.deb"
        subprocess.run(
            ["dpkg-deb", "-Znone", "--build", self.path / source, deb], check=True, capture_output=True
        )
        checksum = hashlib.sha256(deb.read_bytes()).hexdigest()
        entry = f"{control}Filename: ./{deb.name}\nSize: {deb.stat().st_size}\nSHA256: {checksum}\n\n"
        self.write("repository/Packages", entry)

    def converge(self, *names, hold_boot_packages=False, mirrors=None):
        desired_state = {
            "name": "base",
            "packages": list(names),
            "hold_boot_packages": hold_boot_packages,
            "lock_timeout": 0,
            "route": {"mirrors": mirrors or {}},
        }
        return converge(AptPackages, desired_state, False)

    def list_versions(self):
        return {name: package.version for name, package in dpkg.list_packages().items()}


def render_control(name, version, fields):
    extra = f"{fields}\n" if fields else ""
    return (
        f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: Tests\nDescription: -\n{extra}"
    )


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def root(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=tmp_path))
    environment = {
        "APT_CONFIG": f"{tmp_path}/apt.conf",
        "DPKG_ADMINDIR": f"{tmp_path}/var/lib/dpkg",
        "PATH": f"{tmp_path}/bin:{commands.ENVIRONMENT['PATH']}",
    }
    for name, value in environment.items():
        monkeypatch.setitem(commands.ENVIRONMENT, name, value)
    for module, names in {
        paths: ("STATE", "RECORDS", "LOCK", "PROXY_APT_OPTIONS"),
        dpkg: ("STATUS", "JOURNAL", "CHANGE_FILE"),
        apt: ("CONFIGURATION_DIRECTORY",),
        apt_errors: ("DOWNLOAD_DIRECTORY",),
    }.items():
        for name in names:
            monkeypatch.setattr(module, name, f"{tmp_path}{getattr(module, name)}")
    monkeypatch.setattr(dpkg, "LOCKS", ())
    monkeypatch.setattr(apt_errors, "INSTALL_DIRECTORY", str(tmp_path))
    with serve_in_background(server):
        yield AptRoot(tmp_path, f"http://127.0.0.1:{server.server_port}")
