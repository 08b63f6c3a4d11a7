"""protobuf and googletest for onnx-tensorrt, in a prefix that no other program searches."""

import re
import shlex

from ....module_utils.core.disks import GIB, MIB
from ....module_utils.core.errors import ProvisioningError
from ...settings import parsing
from ...settings.settings import Settings
from ...verification.target import parse_version
from .. import options
from ..build import SYSTEM_FIELDS, Build, Source, Step, get_custom_source
from ..steps import create_version_check

# The venv puts each stack's prefix on CMAKE_PREFIX_PATH, so everything goes in a subdirectory.
PRIVATE_DIRECTORY = "private"
# cmake 4 rejects the older sources.
CMAKE_PIN = "cmake==3.28.4"
PROTOBUF_GIT_URL = "https://github.com/protocolbuffers/protobuf"
GOOGLETEST_GIT_URL = "https://github.com/google/googletest"
# The last release that supports C++11.
GOOGLETEST_VERSION = "1.12.1"
_PROTOBUF_VERSION_COMMAND = (
    """awk '$2 == "GOOGLE_PROTOBUF_VERSION" { printf "%d.%d.%d", $3 / 1000000, $3 / 1000 % 1000, $3 % 1000 }' """
    "protobuf/src/google/protobuf/stubs/common.h"
)


def create_cmake_steps(source: str, defines: dict[str, str], custom: dict[str, str]) -> tuple[Step, ...]:
    """Return the configure, compile and install steps. The shell expands `defines`, but not `custom`."""
    common = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_INSTALL_PREFIX": f"$PREFIX/{PRIVATE_DIRECTORY}",
        "CMAKE_INSTALL_LIBDIR": "lib",
        "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
    }
    arguments = [f'-D{name}="{value}"' for name, value in {**common, **defines}.items()]
    arguments += [shlex.quote(f"-D{name}={value}") for name, value in sorted(custom.items())]
    return (
        Step("configure", " \\\n    ".join([f"cmake -S {source} -B build", *arguments])),
        Step("compile", 'cmake --build build --parallel "$JOBS"'),
        Step("install", "cmake --install build"),
    )


def create_protobuf_build(tensorrt: str, settings: Settings) -> Build:
    # The early parsers are reported to fail with protobuf 3.6 and 3.17.
    is_early = parse_version(tensorrt) < (8, 5)
    default, max_version = ("3.11.4", (3, 16)) if is_early else ("3.20.3", (3, 21))
    variable = "onnx_tensorrt_protobuf_version"
    version = settings.get_optional(variable, parsing.parse_version) or default
    if not re.fullmatch(r"\d+\.\d+\.\d+", version) or not (3, 8) <= parse_version(version)[:2] <= max_version:
        raise ProvisioningError(
            f"protobuf {version} is not known to work with onnx-tensorrt for TensorRT {tensorrt}.",
            f'Set {variable} to a release from 3.8 to 3.{max_version[1]}, such as "{default}".',
        )
    upstream = Source("protobuf", git=PROTOBUF_GIT_URL, ref=f"v{version}")
    defines = {"BUILD_SHARED_LIBS": "OFF", "protobuf_BUILD_TESTS": "OFF", "protobuf_WITH_ZLIB": "OFF"}
    check = create_version_check("protobuf", version, _PROTOBUF_VERSION_COMMAND, variable)
    steps = (check, *create_cmake_steps("protobuf/cmake", defines, _get_custom_defines(settings)))
    source = get_custom_source(settings, "onnx_tensorrt_protobuf", upstream)
    return _create_build("protobuf", version, source, steps, 35)


def create_googletest_build(settings: Settings) -> Build:
    upstream = Source("googletest", git=GOOGLETEST_GIT_URL, ref=f"release-{GOOGLETEST_VERSION}")
    source = get_custom_source(settings, "onnx_tensorrt_googletest", upstream)
    steps = create_cmake_steps("googletest", {}, _get_custom_defines(settings))
    version = GOOGLETEST_VERSION if source == upstream else "custom"
    return _create_build("googletest", version, source, steps, 3)


def _get_custom_defines(settings: Settings) -> dict[str, str]:
    return settings.get("onnx_tensorrt_dependency_defines", options.parse_definitions)


def _create_build(part: str, version: str, source: Source, steps: tuple[Step, ...], minutes: int) -> Build:
    return Build(
        version=version,
        part=part,
        class_fields=SYSTEM_FIELDS,
        sources=(source,),
        steps=steps,
        reason=f"onnx_tensorrt uses a private {part}, and leaves the system's unchanged.",
        core_minutes=minutes,
        disk_bytes=500 * MIB,
        job_memory_bytes=500 * MIB,
        peak_job_memory_bytes=1 * GIB,
        python_packages=(CMAKE_PIN,),
    )
