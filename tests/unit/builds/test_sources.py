import base64
import hashlib
import subprocess
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.builds.addresses import (
    write_git_config,
)
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.sources import Sources
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.build import Source, get_custom_source
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.store import Store
from rig.servers import serve_in_background

UPSTREAM = Source("x", git="file:///nowhere/project", ref="v1")


class BasicAuthHandler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == "Basic " + base64.b64encode(b"me:s3c@ret").decode():
            return super().do_GET()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="mirror"')
        return self.end_headers()


@pytest.fixture
def project(tmp_path):
    directory = tmp_path / "mirror/project"
    directory.mkdir(parents=True)
    (directory / "file").write_text("one")
    git = "git -c user.name=test -c user.email=test@localhost"
    script = f"git init; git add .; {git} commit -m one; {git} tag -a -m one v1; git update-server-info"
    subprocess.run(["sh", "-ec", script], cwd=directory, check=True, capture_output=True)
    return directory


def create_settings(tmp_path, **variables):
    return Settings({"boards_store": str(tmp_path / "store"), **variables})


def test_git_source_is_fetched_once_from_mirror_with_stable_identity(tmp_path, project, new_run):
    mirrored = Sources(
        create_settings(tmp_path, boards_mirrors={"file:///nowhere/": f"file://{project.parent}/"})
    )
    reference = mirrored.ensure_source(UPSTREAM)
    with tarfile.open(Store(tmp_path / "store").get_verified_path(reference)) as archive:
        assert archive.getnames() == ["source", "source/file"]
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=project, text=True).strip()
    new_run()
    unmirrored = Sources(create_settings(tmp_path))
    assert (
        unmirrored.get_identity(UPSTREAM) == [commit, []] and unmirrored.ensure_source(UPSTREAM) == reference
    )


def test_submodule_is_fetched_from_file_mirror(tmp_path, project):
    script = """
    git init ../parent; cd ../parent
    git -c protocol.file.allow=always submodule add ../project inner
    git -c user.name=test -c user.email=test@localhost commit -m one; git tag v1
    """
    subprocess.run(["sh", "-ec", script], cwd=project, check=True, capture_output=True)
    mirrored = Sources(
        create_settings(tmp_path, boards_mirrors={"file:///nowhere/": f"file://{project.parent}/"})
    )
    reference = mirrored.ensure_source(Source("x", git="file:///nowhere/parent", ref="v1", submodules=(".",)))
    with tarfile.open(Store(tmp_path / "store").get_verified_path(reference)) as archive:
        assert "source/inner/file" in archive.getnames()


def test_mirror_password_is_not_on_git_command_line(tmp_path, project):
    with serve_in_background(
        ThreadingHTTPServer(("127.0.0.1", 0), partial(BasicAuthHandler, directory=project.parent))
    ) as server:
        mirror = f"http://me:s3c%40ret@127.0.0.1:{server.server_port}/"
        write_git_config(str(tmp_path / "home"), {"file:///nowhere/": mirror})
        environment = {"HOME": str(tmp_path / "home"), "GIT_TRACE": "1", "PATH": "/usr/bin:/bin"}
        result = subprocess.run(
            ["git", "ls-remote", f"{UPSTREAM.git}/.git"], env=environment, capture_output=True, text=True
        )
    assert "refs/tags/v1" in result.stdout
    assert "remote-http" in result.stderr and "s3c" not in result.stderr


def test_checksum_error_names_local_archive(tmp_path):
    (tmp_path / "fork.tar").write_bytes(b"changed")
    source = Source("x", file=tmp_path / "fork.tar", sha256=hashlib.sha256(b"trusted").hexdigest())
    with pytest.raises(ProvisioningError, match=r"fork\.tar from the controller has the checksum"):
        Sources(create_settings(tmp_path)).ensure_source(source)


def test_custom_source_accepts_relative_directory(tmp_path, project, monkeypatch):
    monkeypatch.chdir(project.parent)
    source = get_custom_source(Settings({"ort_build_source": "project"}), "ort_build", UPSTREAM)
    assert Sources(create_settings(tmp_path)).ensure_source(source)["name"] == "source.tar.gz"


def test_url_with_checksum_is_archive_regardless_of_suffix():
    variables = {"ort_build_source": "https://host/tar.gz/v1", "ort_build_source_sha256": "a" * 64}
    assert get_custom_source(Settings(variables), "ort_build", UPSTREAM).url == variables["ort_build_source"]


@pytest.mark.parametrize(
    ("variables", "fragment"),
    [
        ({"ort_build_source_sha256": "a" * 64}, "without ort_build_source"),
        ({"ort_build_source": "https://host/a.zip"}, "needs a checksum"),
        ({"ort_build_source": "a.zip", "ort_build_source_ref": "v1"}, "is for git"),
    ],
)
def test_inconsistent_source_variables_are_rejected(variables, fragment):
    with pytest.raises(ProvisioningError, match=fragment):
        get_custom_source(Settings(variables), "ort_build", UPSTREAM)
