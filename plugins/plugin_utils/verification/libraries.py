"""Finds linked libraries that neither the package, its dependencies nor the board has."""

import re
from collections import defaultdict
from collections.abc import Collection
from posixpath import dirname, join, normpath

from .elf import Binary
from .result import VerificationResult, format_names
from .target import Target, parse_version

_GLIBC = re.compile(r"(ld-linux[\w-]*|lib(c|m|dl|rt|pthread|util|resolv|anl))\.so\.\d")
# The target's key for each of NVIDIA's libraries, its product's name, and its names without the version.
_NVIDIA = {
    "cudnn": ("cuDNN", r"libcudnn\w*"),
    "tensorrt": ("TensorRT", r"libnv(infer|onnxparser|parsers|caffe_parser)\w*"),
    "cuda": (
        "CUDA",
        r"lib(cuda|cudart|cublas|cublasLt|cufftw?|curand|cusolver|cusparse|nvrtc|nvJitLink|npp\w+)",
    ),
}
# Distributions whose names do not indicate which libraries they provide.
_PROVIDES = {
    "torch": r"lib(torch|c10|shm|caffe2).*",
    "tensorrt": _NVIDIA["tensorrt"][1],
    "cuda-toolkit": r"lib(cu(?!da$|dnn)|nv(?!infer)|npp).*",
    "cuda-runtime": r"libcudart",
    "nvtx": r"libnvToolsExt",
    "cmeel": r".*",
    "intel-openmp": r"libiomp5",
}
_GENERIC_TOKENS = ("nvidia", "cuda", "python", "py")


def check_libraries(
    binaries: list[Binary],
    essential: set[Binary],
    bundled: Collection[str],
    dependencies: Collection[str],
    target: Target,
    result: VerificationResult,
) -> None:
    directories = {dirname(binary.path) or "." for binary in binaries}
    dependents_by_soname = defaultdict(list)
    for binary in binaries:
        for soname in binary.needed:
            if soname.rpartition("/")[2] in bundled or _may_be_installed(soname, binary, target):
                continue
            if not any(_provides_library(dependency, soname) for dependency in dependencies):
                dependents_by_soname[soname].append(binary)
    for soname, dependents in sorted(dependents_by_soname.items()):
        cause = f"Neither the package, its dependencies nor the board has {soname}"
        remedy = "Install the system package that has it, or use a build that does not link it."
        if key := _get_nvidia_key(soname):
            product, version = _NVIDIA[key][0], getattr(target, key)
            if version:
                remedy = f"The board has {product} {version}: use a build for it, or repair its installation."
            elif version == "":
                remedy = f"The board has no {product}: install it, or use a build that does not link it."
        required = [binary for binary in dependents if binary in essential]
        paths = format_names(binary.path for binary in required or dependents)
        if not required:
            result.add_warning("libraries", f"{cause}, so these optional parts cannot load: {paths}.")
        elif dependencies and not key and all(_searches_other_wheels(b, directories) for b in required):
            result.add_warning("libraries", f"A dependency has to provide {soname} for {paths}.")
        else:
            result.add_error("libraries", f"{cause}, needed by {paths}. {remedy}")


def _get_nvidia_key(soname: str) -> str | None:
    stem = soname.partition(".so")[0]
    return next((key for key, (_, pattern) in _NVIDIA.items() if re.fullmatch(pattern, stem)), None)


def _may_be_installed(soname: str, binary: Binary, target: Target) -> bool:
    if _GLIBC.fullmatch(soname):
        return True
    key = _get_nvidia_key(soname)
    if target.libraries is not None:
        if soname.rpartition("/")[2] in target.libraries:
            return True
        # The loader's cache may omit a toolkit that is on the binary's search path.
        if not (key == "cuda" and any(path.startswith("/usr/local/cuda") for path in binary.search_path)):
            return False
    if key is None:
        return not (soname.startswith("libc.musl") and target.glibc)
    version = getattr(target, key)
    stem, _, soversion = soname.partition(".so.")
    if stem == "libcuda":
        # The driver comes with the GPU, not with the toolkit.
        return target.gpu_arch != ""
    if not version:
        return version is None
    is_release = re.fullmatch(r"[1-9][0-9]?(\.[0-9]{1,4})*", soversion)
    if not is_release or re.match("libcu(fft|rand|solver|sparse)", stem):
        # These, and TensorRT 5's libnvonnxparser.so.0, are versioned independently.
        return True
    # Until CUDA 11, a name with a minor version matches only that release.
    expected = parse_version(soversion)
    length = len(expected) if key == "cuda" and expected < (11,) else 1
    return parse_version(version)[:length] == expected[:length]


def _searches_other_wheels(binary: Binary, directories: set[str]) -> bool:
    """Return whether `binary` searches a relative path outside `directories`, as PyQt5 does for PyQt5-Qt5."""
    relative = [match[1] for path in binary.search_path if (match := re.match(r"\${?ORIGIN}?/(.+)", path))]
    return any(normpath(join(dirname(binary.path), path)) not in directories for path in relative)


def _provides_library(dependency: str, soname: str) -> bool:
    """Guess from the names whether `dependency` provides `soname`, since its files are not available."""
    stem, _, version = soname.partition(".so")
    cuda = re.search(r"-cu(\d\d)\b", dependency)
    if cuda and stem in ("libcudart", "libcublas") and version and not version.startswith(f".{cuda[1]}"):
        return False
    if any(f"-{name}-" in f"-{dependency}-" and re.fullmatch(libs, stem) for name, libs in _PROVIDES.items()):
        return True
    library = re.sub(r"[-_.]+", "-", stem.lower().removeprefix("lib"))
    names = [token.removeprefix("lib") for token in dependency.split("-") if token not in _GENERIC_TOKENS]
    suffix = r"(-|lt|w|mg|\d)"
    return any(library == name or (len(name) > 2 and re.match(name + suffix, library)) for name in names)
