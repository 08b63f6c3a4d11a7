"""From a source's own list of downloads, through the store, to real cmake and git on a builder with no network."""

import hashlib
import io
import os
import random
import subprocess
import tarfile
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.builds.downloads import (
    install_downloads,
    redirect_archives,
)
from ansible_collections.edgelab.boards.plugins.module_utils.system.build_paths import BuildPaths
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.prefetch import (
    ensure_downloads,
    read_source_files,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.store import Store
from rig.servers import serve_in_background

from tests.unit.paddle.boards import create_jetson_facts
from tests.unit.paddle.fixtures import create_repository, run_git
from tests.unit.recipes.boards import JETPACK, create_plan, get_step, write_file
from tools.pypi import download_wheel

# No traffic leaves the machine, even if a URL is not replaced.
NO_NETWORK = {"http_proxy": "http://127.0.0.1:1", "https_proxy": "http://127.0.0.1:1", "no_proxy": ""}
EXTERNAL_PROJECT = """
include(ExternalProject)
# See https://example.invalid/a/comment.zip
if(WIN32)
  set(NAME "lapack_win" CACHE STRING "" FORCE)
  set(URL "https://files.invalid/${NAME}.zip" CACHE STRING "" FORCE)
elseif(WITH_ASCEND OR WITH_IPU)
  set(URL https://files.invalid/ascend.zip)
else()
  SET(NAME
      "lapack_lnx"
      CACHE STRING "" FORCE)
  SET(URL "https://files.invalid/${NAME}.zip" CACHE STRING "" FORCE)
endif()
set(GFLAGS_REPOSITORY ${GIT_URL}/lab/gflags)
set(GFLAGS_TAG v1)
set(NO_BUILD CONFIGURE_COMMAND true BUILD_COMMAND true INSTALL_COMMAND true)
ExternalProject_Add(lapack URL ${URL} SOURCE_DIR ${CMAKE_BINARY_DIR}/lapack ${NO_BUILD})
ExternalProject_Add(gflags GIT_REPOSITORY ${GFLAGS_REPOSITORY} GIT_TAG ${GFLAGS_TAG} GIT_SHALLOW TRUE
  SOURCE_DIR ${CMAKE_BINARY_DIR}/gflags ${NO_BUILD})
"""


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return hashlib.sha1(path.read_bytes()).hexdigest()


def add_submodule(parent, child, url, path):
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=child, text=True).strip()
    run_git(parent, "update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    for key, value in (("path", path), ("url", url)):
        run_git(parent, "config", "--file", ".gitmodules", f"submodule.{path}.{key}", value)
    run_git(parent, "add", ".gitmodules")
    run_git(parent, "commit", "--quiet", "--message=Add")


@pytest.fixture
def upstream(tmp_path):
    """A store whose mirrors serve `upstream.directory`."""
    directory = tmp_path / "upstream"
    directory.mkdir()
    with serve_in_background(
        ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory))
    ) as server:
        mirrors = {
            "https://files.invalid/": f"http://127.0.0.1:{server.server_port}/",
            "https://github.com/": f"file://{directory}/",
        }
        yield SimpleNamespace(directory=directory, store=Store(tmp_path / "store", mirrors=mirrors))


def fetch_downloads(build, store, source_directory):
    """Return the plan's downloads for the source in `source_directory`, and the notes."""

    def pack_source(directory):
        with tarfile.open(directory / "source.tar", "w") as tar:
            tar.add(source_directory, "top")
        return {}

    source = store.ensure_entry("source", str(source_directory), pack_source).get_reference("source.tar")
    downloads, notes = ensure_downloads(build, source, store)
    return [{**file, "path": str(store.get_verified_path(file))} for file in downloads], notes


def prepare_builder(paths, downloads):
    """Return the environment of a step."""
    plan = {"downloads": downloads, "mirrors": {}}
    install_downloads(plan, paths)
    redirect_archives(plan, paths)
    return {**os.environ, **NO_NETWORK, "HOME": paths.work}


@pytest.fixture
def paths(tmp_path):
    return BuildPaths(str(tmp_path / "control"), str(tmp_path / "tree"))


def install_cmake(build, directory):
    (requirement,) = [name for name in build.python_packages if name.startswith("cmake")]
    with zipfile.ZipFile(download_wheel(requirement, "3.8", "manylinux2014_x86_64")) as wheel:
        wheel.extractall(directory, [name for name in wheel.namelist() if "/Help/" not in name])
    (directory / "cmake/data/bin/cmake").chmod(0o755)
    return directory / "cmake/data/bin/cmake"


def test_cmake_gets_archives_and_repositories_without_network(upstream, paths, tmp_path):
    write_zip(upstream.directory / "lapack_lnx.zip", {"lapack/version": "3.10"})
    inner = create_repository(write_file(upstream.directory / "lab/inner/file", "inner").parent)
    gflags = create_repository(write_file(upstream.directory / "lab/gflags/file").parent)
    add_submodule(gflags, inner, "../inner", "doc")
    run_git(gflags, "tag", "v1")
    source = Path(paths.sources, "paddle")
    write_file(source / "cmake/external/gflags.cmake", EXTERNAL_PROJECT)
    header = "cmake_minimum_required(VERSION 3.10)\nproject(p NONE)\nset(GIT_URL https://github.com)\n"
    write_file(source / "CMakeLists.txt", header + "include(cmake/external/gflags.cmake)")
    build = create_plan("paddle", create_jetson_facts("4.6.1"), paddle_build_source_ref="v2.4.2").build
    downloads, notes = fetch_downloads(build, upstream.store, source)
    assert (len(downloads), notes) == (2, [])
    upstream.directory.rename(tmp_path / "gone")
    environment, cmake = prepare_builder(paths, downloads), install_cmake(build, tmp_path)
    for arguments in (["-S", source, "-B", "build"], ["--build", "build"]):
        subprocess.run([cmake, *arguments], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "build/lapack/version").read_text() == "3.10"
    assert (tmp_path / "build/gflags/doc/file").read_text() == "inner"
    assert fetch_downloads(build, Store(upstream.store.root, offline=True), source) == (downloads, [])


def test_paddle_gets_submodules_with_history_without_network(upstream, paths, tmp_path):
    gloo = create_repository(write_file(upstream.directory / "lab/gloo/version", "1").parent, "v0.0.3")
    write_file(gloo / "version", "2")
    run_git(gloo, "commit", "--quiet", "--all", "--message=Change")
    origin = create_repository(write_file(upstream.directory / "PaddlePaddle/Paddle/CMakeLists.txt").parent)
    add_submodule(origin, gloo, "https://github.com/lab/gloo", "third_party/gloo")
    add_submodule(origin, gloo, "https://github.com/lab/absent", "third_party/openvino")
    run_git(origin, "tag", "v3.0.0")
    source = Path(paths.sources, "paddle")
    run_git(origin, "checkout-index", "--all", f"--prefix={source}/")
    build = create_plan("paddle", create_jetson_facts("6.2"), paddle_build_source_ref="v3.0.0").build
    downloads, notes = fetch_downloads(build, upstream.store, source)
    assert notes == []
    upstream.directory.rename(tmp_path / "gone")
    script = get_step(build, "fetch the submodules").script
    script += "cd third_party/gloo; git checkout --quiet v0.0.3"
    subprocess.run(
        ["bash", "-euc", script], cwd=paths.sources, env=prepare_builder(paths, downloads), check=True
    )
    assert (source / "third_party/gloo/version").read_text() == "1"


def test_submodule_on_controller_disk_is_not_fetched(upstream, paths, tmp_path):
    private = create_repository(write_file(tmp_path / "private/secret").parent)
    origin = create_repository(write_file(upstream.directory / "PaddlePaddle/Paddle/CMakeLists.txt").parent)
    add_submodule(origin, private, private.as_uri(), "private")
    run_git(origin, "tag", "v3.0.0")
    build = create_plan("paddle", create_jetson_facts("6.2"), paddle_build_source_ref="v3.0.0").build
    ((download,), _) = fetch_downloads(build, upstream.store, origin)
    with tarfile.open(download["path"]) as tar:
        assert [name for name in tar.getnames() if name.endswith(".git")] == ["./0.git"]


def test_failed_downloads_are_noted_and_left_to_builder(upstream, paths):
    sha1 = write_zip(upstream.directory / "good.zip", {"a": ""})
    write_zip(upstream.directory / "changed.zip", {"b": ""})
    names = ("changed", "good", "absent", "protoc_win64", "dawn")
    deps = "".join(f"{name};https://files.invalid/{name}.zip;{sha1}\r\n" for name in names)
    path = write_file(Path(paths.sources, "onnxruntime/cmake/deps.txt"), f"#Name;Url;SHA1\r\n{deps}")
    build = create_plan("onnxruntime", JETPACK["6.2"], ort_build_debug_nodes=True).build
    downloads, (changed, absent) = fetch_downloads(build, upstream.store, path.parents[1])
    assert f"cmake/deps.txt pins {sha1}" in changed and "404" in absent
    prepare_builder(paths, downloads)
    assert [line.split(";")[0] for line in path.read_text().splitlines() if "file://" in line] == ["good"]


def test_onnxruntime_before_deps_txt_names_downloads_in_cmake_files():
    index = create_plan("onnxruntime", JETPACK["4.6.1"], ort_build_debug_nodes=True).build.download_index
    texts = {
        "cmake/external/pybind11.cmake": "if(NOT TARGET p)\nset(p_URL https://h/p.git)\nset(p_TAG v2)\nendif()",
        "cmake/external/abseil-cpp.cmake": "FetchContent_Declare(\n  a\n  URL https://h/a.zip\n)",
    }
    repository, archive = index.parse(texts)
    assert set(texts) < set(index.paths)
    assert (repository.url, repository.revisions, archive.literal) == (
        "https://h/p.git",
        ("v2",),
        "https://h/a.zip",
    )


@pytest.mark.parametrize("prefix", ["", "./", "top/", "./top/"])
def test_index_is_read_below_single_top_directory(prefix, tmp_path):
    files = {f"{prefix}cmake/deps.txt": "outer", f"{prefix}vendor/cmake/deps.txt": "inner"}
    write_zip(tmp_path / "a.zip", files)
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    for name in ("a.zip", "a.tar"):
        assert read_source_files(tmp_path / name, ["cmake/deps.txt", "x"]) == {"cmake/deps.txt": "outer"}


def test_random_cmake_text_yields_only_complete_urls():
    index = create_plan(
        "paddle", create_jetson_facts("4.6.1"), paddle_build_source_ref="v2.4.2"
    ).build.download_index
    rng, lines, count = random.Random(16), EXTERNAL_PROJECT.splitlines(), 0
    for _ in range(500):
        text = "\n".join(line[: rng.choice([None, None, 9])] for line in rng.choices(lines, k=12))
        for download in index.parse({"a.cmake": text}):
            assert download.url.startswith("https://") and "${" not in download.url
            assert "comment" not in download.url
            count += 1
    assert count > 100
