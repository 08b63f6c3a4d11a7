"""A fake of JetPack's TensorRT: headers, real shared libraries and Python bindings.

The files have the names, paths, symlink chains and class declarations of the requested release, and almost
none of its API. Like TensorRT on a machine without a GPU, the library loads, reports its version, and fails
to create a builder.

Classes that need the header patch: IPluginFactory in 5 and 6, IDimensionExpr in 6, and IOutputAllocator in
8.0 to 8.5. NVIDIA added that class in 8.5; here all those releases have it, so that the patch is tested on a Nano.
"""

import subprocess
from pathlib import Path

type Version = tuple[int, ...]

DEFAULT_RELEASES = {"5.1": "5.1.6", "6.0": "6.0.1", "7": "7.1.3", "8.2": "8.2.1", "8.5": "8.5.2"}

LOGGER = """\
//! \\class ILogger
class ILogger
{
public:
    virtual void log(int severity, char const* message) noexcept = 0;
    virtual ~ILogger() {}
};
"""
PLUGIN_FACTORY = """\
//! \\class IPluginFactory
//! Makes plugins for a { serialized } engine.
class IPluginFactory
{
public:
    virtual void* createPlugin(char const* layerName, void const* data, size_t length) = 0;
%s};
"""
DIMENSION_EXPR = """\
class IDimensionExpr
{
public:
    virtual bool isConstant() const = 0;
    virtual int getConstantValue() const = 0;
%s};
"""
OPTIMIZATION_PROFILE = """\
class IOptimizationProfile
{
public:
    virtual bool isValid() const noexcept = 0;

protected:
    %s~IOptimizationProfile() noexcept = default;
};
"""
OUTPUT_ALLOCATOR = """\
class IOutputAllocator
{
public:
    virtual void* reallocateOutput(char const* tensorName, size_t size) noexcept = 0;
    virtual void notifyShape(char const* tensorName) noexcept = 0;
%s};
"""
ENTRY_POINTS = """\
extern "C" TENSORRTAPI int getInferLibVersion() noexcept;
extern "C" TENSORRTAPI void* createInferBuilder_INTERNAL(void* logger, int version) noexcept;
"""
NVINFER_SOURCE = """\
#include "NvInfer.h"
int getInferLibVersion() noexcept { return NV_TENSORRT_VERSION; }
void* createInferBuilder_INTERNAL(void* logger, int) noexcept
{
    if (logger)
        static_cast<nvinfer1::ILogger*>(logger)->log(1, "CUDA initialization failure with error: 100");
    return nullptr;
}
"""
BINDINGS = '''\
"""Fake TensorRT bindings for a machine without a GPU."""

import ctypes

__version__ = "%(version)s"
_library = ctypes.CDLL("libnvinfer.so.%(major)d")
_library.createInferBuilder_INTERNAL.restype = ctypes.c_void_p


class Logger:
    INTERNAL_ERROR, ERROR, WARNING, INFO, VERBOSE = range(5)

    def __init__(self, min_severity=WARNING):
        self.min_severity = min_severity


class Builder:
    def __init__(self, logger):
        if not _library.createInferBuilder_INTERNAL(None, _library.getInferLibVersion()):
            raise TypeError("pybind11::init(): factory function returned nullptr")
'''


def install_tensorrt(dest_root: Path, version: str, triplet: str, cxx: str, python: str) -> None:
    """Install TensorRT `version` ("8.2.1", "10.3", "7") under `dest_root`, for `python` ("3.6")."""
    components = [int(part) for part in DEFAULT_RELEASES.get(version, version).split(".")]
    numbers = (*components, 0, 0, 0)[:4]
    include = dest_root / "usr/include" / triplet
    write_files(include, render_headers(numbers))
    build_libraries(dest_root / "usr/lib" / triplet, include, numbers, cxx)
    version_text = ".".join(map(str, numbers[: 3 if numbers >= (10,) else 4]))
    metadata = f"Metadata-Version: 2.1\nName: tensorrt\nVersion: {version_text}\n"
    write_files(
        dest_root / f"usr/lib/python{python}/dist-packages",
        {
            "tensorrt/__init__.py": BINDINGS % {"version": version_text, "major": numbers[0]},
            f"tensorrt-{version_text}.dist-info/METADATA": metadata,
        },
    )


def write_files(directory: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def render_version_macros(version: Version) -> str:
    parts = list(zip(("MAJOR", "MINOR", "PATCH", "BUILD"), version, strict=True))
    if version >= (10, 11):
        lines = [f"#define TRT_{part}_ENTERPRISE {number}" for part, number in parts]
        lines += [
            f"#define NV_TENSORRT_{part} TRT_{part}_ENTERPRISE //!< {part.lower()}" for part, _ in parts
        ]
    else:
        lines = [f"#define NV_TENSORRT_{part} {number} //!< {part.lower()}" for part, number in parts]
    return "\n".join(lines) + "\n"


def render_runtime_classes(version: Version) -> str:
    virtual = "\nprotected:\n    virtual ~%s() {}\n"
    classes = []
    if version < (8,):
        classes.append(PLUGIN_FACTORY % (virtual % "IPluginFactory" if version >= (7,) else ""))
    if version >= (6,):
        classes.append(DIMENSION_EXPR % (virtual % "IDimensionExpr" if version >= (7,) else ""))
        classes.append(OPTIMIZATION_PROFILE % ("virtual " if version >= (8,) else ""))
    if version >= (8,):
        destructor = "    virtual ~IOutputAllocator() = default;\n" if version >= (8, 6) else ""
        allocator = OUTPUT_ALLOCATOR % destructor
        if version >= (10,):
            allocator = (
                wrap_in_namespace("v_1_0", allocator) + "using IOutputAllocator = v_1_0::IOutputAllocator;\n"
            )
        classes.append(allocator)
    return wrap_in_namespace("nvinfer1", "\n".join(classes))


def wrap_in_namespace(name: str, body: str) -> str:
    return f"namespace {name}\n{{\n{body}}} // namespace {name}\n"


def render_includes(*names: str) -> str:
    return "".join(f'#include "{name}"\n' for name in names)


def render_headers(version: Version) -> dict[str, str]:
    scale = 10000 if version >= (10,) else 1000
    common = (
        "#include <stddef.h>\n#define TENSORRTAPI\n#define NV_TENSORRT_VERSION "
        f"(NV_TENSORRT_MAJOR * {scale} + NV_TENSORRT_MINOR * 100 + NV_TENSORRT_PATCH)\n"
        + wrap_in_namespace("nvinfer1", LOGGER)
        + ENTRY_POINTS
    )
    main_include = render_includes("NvInfer.h")
    bodies = {
        "NvInferPlugin.h": main_include
        + 'extern "C" bool initLibNvInferPlugins(void* logger, char const* space);\n',
        "NvOnnxParser.h": main_include + 'extern "C" int getNvOnnxParserVersion();\n',
        "NvOnnxConfig.h": main_include,
    }
    if version < (6,):
        bodies["NvInfer.h"] = render_version_macros(version) + common + render_runtime_classes(version)
    else:
        bodies["NvInferVersion.h"] = render_version_macros(version)
        bodies["NvInferRuntimeCommon.h"] = render_includes("NvInferVersion.h") + common
        bodies["NvInferRuntime.h"] = render_includes("NvInferRuntimeCommon.h") + render_runtime_classes(
            version
        )
        bodies["NvInfer.h"] = render_includes("NvInferRuntime.h")
        bodies["NvInferPluginUtils.h"] = render_includes("NvInferRuntimeCommon.h")
    if version < (7,):
        bodies["NvOnnxParserRuntime.h"] = render_includes("NvOnnxParser.h")
    if version < (10,):
        bodies |= dict.fromkeys(("NvCaffeParser.h", "NvUffParser.h", "NvUtils.h"), main_include)
    if version >= (8,):
        bodies |= dict.fromkeys(
            ("NvInferImpl.h", "NvInferLegacyDims.h"), render_includes("NvInferRuntimeCommon.h")
        )
    if version >= (8, 6):
        # These releases declare the base classes in a header that may be included only through the others.
        check = '#ifndef NV_INFER_INTERNAL_INCLUDE\n#error "Include NvInferRuntime.h instead."\n#endif\n'
        bodies["NvInferRuntimeBase.h"] = check + bodies["NvInferRuntimeCommon.h"]
        bodies["NvInferRuntimeCommon.h"] = (
            "#define NV_INFER_INTERNAL_INCLUDE 1\n"
            + render_includes("NvInferRuntimeBase.h")
            + "#undef NV_INFER_INTERNAL_INCLUDE\n"
        )
    if version >= (10, 11):
        bodies["impl/NvInferPythonPlugin.h"] = main_include
    return {name: add_include_guard(name, body) for name, body in bodies.items()}


def add_include_guard(name: str, body: str) -> str:
    guard = Path(name).stem.upper() + "_H"
    return f"// A fake of {name}.\n#ifndef {guard}\n#define {guard}\n\n{body}\n#endif // {guard}\n"


def get_library_sources(version: Version) -> dict[str, str]:
    sources = {
        "nvinfer": NVINFER_SOURCE,
        "nvinfer_plugin": 'extern "C" bool initLibNvInferPlugins(void*, char const*) { return true; }',
        "nvonnxparser": 'extern "C" int getNvOnnxParserVersion() { return 100; }',
    }
    optional_libraries = {
        "nvparsers": version < (10,),
        "nvonnxparser_runtime": version < (7,),
        "myelin": version[0] == 7,
        "nvinfer_builder_resource": version >= (8, 2),
        "nvinfer_lean": version >= (8, 6),
    }
    return sources | {name: "" for name, is_present in optional_libraries.items() if is_present}


def build_libraries(directory: Path, include: Path, version: Version, cxx: str) -> None:
    def link_library(path: Path, soname: str, source: str) -> None:
        # With no libc or libstdc++, the result loads on any glibc, whichever compiler made it.
        flags = ["-shared", "-fPIC", "-nostdlib", "-fno-exceptions", "-fno-rtti", "-fno-stack-protector"]
        command = [cxx, *flags, f"-I{include}", f"-Wl,-soname,{soname}", "-o", str(path), "-xc++", "-"]
        subprocess.run(command, input=source, text=True, check=True)

    (directory / "stubs").mkdir(parents=True, exist_ok=True)
    symlinks: dict[str, str] = {}
    for name, source in get_library_sources(version).items():
        numbers = version[:3]
        if name == "myelin":
            numbers = (1, 0, 0)
        elif name.startswith("nvonnxparser") and version < (6,):
            numbers = (0, 1, 0)
        linker_name = f"lib{name}.so"
        soname, real_name = f"{linker_name}.{numbers[0]}", ".".join((linker_name, *map(str, numbers)))
        if name == "nvinfer_builder_resource":  # opened by its full name, so it has no symlinks
            link_library(directory / real_name, real_name, source)
            continue
        link_library(directory / real_name, soname, source)
        symlinks |= {soname: real_name, linker_name: soname if name.startswith("nvonnxparser") else real_name}
        if name == "nvparsers":
            symlinks |= {
                symlink.replace(name, "nvcaffe_parser"): real_name
                for symlink in (linker_name, soname, real_name)
            }
    for name, target in symlinks.items():
        (directory / name).unlink(missing_ok=True)
        (directory / name).symlink_to(target)
    stub = 'extern "C" int getInferLibVersion() { return 0; }'
    link_library(directory / "stubs/libnvinfer.so", f"libnvinfer.so.{version[0]}", stub)
    (directory / "libnvinfer_static.a").write_bytes(b"!<arch>\n")
