"""The TVM that runs on the host: its official wheel, or a build from source with a compatible LLVM."""

from dataclasses import dataclass, replace
from pathlib import Path

from ....module_utils.core.disks import GIB
from ...settings import parsing
from ...settings.settings import Settings
from ..build import Build, Source, Step, get_custom_source
from ..prebuilt import find_forcing_variable
from ..steps import create_version_check
from .toolchain import HOST_TOOLS

GIT_URL = "https://github.com/apache/tvm"
SUPPORT_DIRECTORY = Path(__file__).with_name("tvm_files")
FFI = Source(
    "tvm-ffi",
    sdist="apache-tvm-ffi==0.1.16",
    sha256="2e8926324a69779d1447f1b04d5b0268caefe7353bfa67a9aa56989d45e5aab3",
)
# MXNet's exporter and Relay use parts of onnx that later versions have dropped.
OLD_ONNX = "onnx==1.14.1"


@dataclass(frozen=True)
class Release:
    version: str
    # relax or relay, as in the names of the files that compile and run its models.
    front_end: str
    wheel: str | None
    llvm: str
    cmake_targets: str
    # Below python/tvm.
    version_file: str
    python_packages: tuple[str, ...]
    onnxruntime: str

    @property
    def series(self) -> str:
        return self.version.rpartition(".")[0]


CURRENT_RELEASE = Release(
    "0.27.0",
    "relax",
    "apache-tvm==0.27.0.post1",
    "20",
    "tvm_compiler tvm_runtime",
    "libinfo.py",
    (str(FFI.sdist), "ml-dtypes", "numpy==2.4.6", "onnx==1.24.0"),
    "onnxruntime==1.32.0",
)
LAST_MXNET_RELEASE = Release(
    "0.19.0",
    "relay",
    None,
    "18",
    "tvm tvm_runtime",
    "_ffi/libinfo.py",
    (
        *(OLD_ONNX, "numpy<2", "ml-dtypes<0.5", "scipy<1.14", "setuptools<80"),
        *("attrs", "cloudpickle", "decorator", "packaging", "psutil", "tornado", "typing-extensions"),
    ),
    "onnxruntime==1.16.3",
)
RELEASES = (CURRENT_RELEASE, LAST_MXNET_RELEASE)


@dataclass(frozen=True)
class Compiler:
    release: Release
    # None for the official wheel.
    source: Source | None

    @classmethod
    def from_settings(cls, settings: Settings) -> Compiler:
        release = settings.get("tvm_cross_version", _parse_release)
        upstream = Source("tvm", git=GIT_URL, ref=f"v{release.version}", submodules=(".",))
        source = get_custom_source(settings, "tvm_cross", upstream)
        forced_by = find_forcing_variable(settings, "tvm_cross", {})
        return cls(release, source if forced_by or not release.wheel else None)

    def attach_to_build(self, build: Build) -> Build:
        """Return `build` with this compiler importable in every step."""
        packages = (*build.python_packages, *self.release.python_packages)
        if self.source is None:
            return replace(build, python_packages=(*packages, str(self.release.wheel)))
        compiler = self._create_source_build(self.source)
        steps = tuple(replace(step, script=_COMPILER_ENVIRONMENT + step.script) for step in build.steps)
        # The same tools, since the compiler loads their libraries.
        build = replace(build, dependencies=(*build.dependencies, compiler), host_tools=compiler.host_tools)
        return replace(build, python_packages=packages, steps=steps)

    def _create_source_build(self, source: Source) -> Build:
        release = self.release
        tools = (f"llvmdev={release.llvm}", "gxx=13", "cmake=3.31", "ninja", "zlib", "zstd", "libxml2-devel")
        read_version = rf"""sed -n 's/^ *__version__ = "\(.*\)"/\1/p' tvm/python/tvm/{release.version_file}"""
        return HostBuild(
            version=release.version,
            part="compiler",
            reason="A source build is requested." if release.wheel else "This TVM has no official wheel.",
            prebuilt_hint=f"The official {CURRENT_RELEASE.series} wheel needs no build, and also reads MXNet.",
            sources=(source,),
            steps=(
                create_version_check("TVM", release.series, read_version, "tvm_cross_version"),
                Step("configure", _CONFIGURE_SCRIPT),
                Step("compile", f'cmake --build build --parallel "$JOBS" --target {release.cmake_targets}'),
                Step("install", _INSTALL_SCRIPT),
            ),
            core_minutes=900,
            disk_bytes=8 * GIB,
            peak_job_memory_bytes=3 * GIB,
            host_tools=(*HOST_TOOLS, *tools),
            class_fields=(),
            for_host=True,
        )


@dataclass(frozen=True, kw_only=True)
class HostBuild(Build):
    """A Build with the defaults for running on a build host or the controller."""

    class_fields: tuple[str, ...] = ("arch",)
    disk_bytes: int = 2 * GIB
    job_memory_bytes: int = GIB
    peak_job_memory_bytes: int = GIB
    host_tools: tuple[str, ...] = HOST_TOOLS
    distributable: bool = False


def list_support_files(*names: str) -> tuple[Source, ...]:
    """Return sources that copy the files `names` of tvm_files to $SOURCES/tvm_files."""
    return tuple(Source(f"tvm_files/{name}", file=SUPPORT_DIRECTORY / name, unpack=False) for name in names)


def _parse_release(value: object) -> Release:
    version = parsing.parse_version(value)
    for release in RELEASES:
        if version in (release.series, release.version, (release.wheel or "").partition("==")[2]):
            return release
    supported = " or ".join(f'"{release.series}"' for release in RELEASES)
    raise parsing.InvalidValueError("is not a supported version of TVM", f"Set it to {supported}.")


_CONFIGURE_SCRIPT = """
cmake -S tvm -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$TOOLS" \\
  -DCMAKE_C_COMPILER="$TOOLS/bin/gcc" -DCMAKE_CXX_COMPILER="$TOOLS/bin/g++" \\
  -DUSE_LLVM="$TOOLS/bin/llvm-config --ignore-libllvm --link-static" -DHIDE_PRIVATE_SYMBOLS=ON \\
  -DUSE_GTEST=OFF -DUSE_LIBBACKTRACE=OFF -DTVM_FFI_USE_LIBBACKTRACE=OFF
"""
# tvm-ffi's library is not installed: Python loads the one in its wheel.
_INSTALL_SCRIPT = """
rm -rf "$DESTDIR$PREFIX"
mkdir -p "$DESTDIR$PREFIX/lib"
cp -rL tvm/python "$DESTDIR$PREFIX"
find build -maxdepth 2 -regex '.*/libtvm\\(_compiler\\|_runtime\\)?\\.so' -exec cp {} "$DESTDIR$PREFIX/lib" ';'
"""
_COMPILER_ENVIRONMENT = """
export PYTHONPATH="$NEEDS/compiler/python" TVM_LIBRARY_PATH="$NEEDS/compiler/lib"
export LD_LIBRARY_PATH="$NEEDS/compiler/lib:$TOOLS/lib"
"""
