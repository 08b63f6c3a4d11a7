"""Failures to install, load and run what was built."""

from ..patterns import FailureKind

_NOT_LOADED = r": cannot open shared object"

# Native code died. It is the last kind, since the same line or one just above may say why.
CRASH = FailureKind(
    "crash",
    "A program crashed in native code, often because its libraries were built for other versions of each other "
    "or of JetPack. Run it with PYTHONFAULTHANDLER=1 or under gdb to find the library.",
    r"(?:^|\] |: +\d+ )(?:aborted|segmentation fault|bus error|已放弃|段错误)(?:$| +\(|  )|\(core dumped\)",
    r"Assertion [`'].*' failed|^what\(\): |^terminate called (?:without|recursively)",
    r"(?:Signals\.|received signal )SIG(?:ABRT|SEGV|BUS)",
    r"^Fatal Python error: (?:aborted|segmentation|bus)|stack smashing detected|double free or corruption",
    r"^(?:free|malloc|realloc|munmap_chunk)\(\): ",
)

KINDS = (
    FailureKind(
        "static_tls",
        "{name} was loaded too late for its thread-local storage. Preload it with LD_PRELOAD, or import the "
        "package that uses it first.",
        r"([^\s:'\"]+): cannot allocate memory in static TLS",
    ),
    FailureKind(
        "library_missing",
        "{name} is missing. Install nvidia-l4t-dla-compiler in the board's L4T version. JetPack 7.2 has none, "
        "so there the binary was built for another JetPack.",
        rf"(libnvdla_compiler\.so){_NOT_LOADED}|warning: (libnvdla_compiler\.so), needed by",
        matches_warnings=True,
    ),
    FailureKind(
        "library_missing",
        "{name} is an NVIDIA library that JetPack does not install. Install NVIDIA's package of it for the "
        "board's CUDA, or use a wheel that does not need it.",
        rf"(lib(?:cudss|cusparseLt|cutensor|nvshmem|nvpl|nccl)\w*\.so[\d.]*){_NOT_LOADED}",
    ),
    FailureKind(
        "library_mismatch",
        "The binary requires {name}, which is missing: it was built for another JetPack, or the library is "
        "not on the loader's path (ldconfig). Build it for this board; for onnxruntime, unset ort_build_wheel.",
        rf"(lib(?:cu|nv|npp)\w+\.so[\d.]*){_NOT_LOADED}",
        r"failed to create \w+ExecutionProvider\. Require (cuDNN \S+ and CUDA \d+)",
        matches_warnings=True,
    ),
    FailureKind(
        "library_mismatch",
        "The binary requires {name}, so it was built on a newer OS release. Build it on or for the board's "
        "release.",
        r"\b((?:GLIBC|GLIBCXX|CXXABI)_[\d.]+)' not found",
        r"undefined reference to .*@+((?:GLIBC|GLIBCXX|CXXABI)_[\d.]+)",
    ),
    FailureKind(
        "cpu_fallback",
        "{name} has no GPU code, although PyTorch has. Install its GPU build for this PyTorch; the torch stack "
        "installs such a torchvision.",
        r"could not run '(?!aten|quantized)(\w+)::\w+' with arguments from the '\w*CUDA\w*' backend",
    ),
    FailureKind(
        "library_mismatch",
        "{name} was built for another PyTorch. Install the release that belongs to this one; the torch stack "
        "installs a matching torch and torchvision.",
        r"(?:operator|no such operator) (torch\w+)::\w+|PyTorch and (torch\w+) versions are (?:not |in)compatible",
        r"partially initialized module '(torchvision)' has no attribute 'extension'",
        r"/(torchvision|torchaudio)/\S+: undefined symbol|PyTorch and (torch\w+) were compiled with different",
    ),
    FailureKind(
        "library_mismatch",
        "The TensorRT engine was built by another version of TensorRT. Delete it, and build it again on this board.",
        r"engine plan file is not compatible with this version|Version tag does not match|Magic tag does not match",
        r"expected size of serialized engine",
    ),
    FailureKind(
        "library_mismatch",
        # The CUDA runtime reports both cases with this one message.
        "The driver's libcuda.so.1 is missing, or older than the binary's CUDA. If 'ldconfig -p' does not list "
        "it, install nvidia-l4t-cuda on a Jetson, or else NVIDIA's driver. If it does, build with the CUDA "
        "that came with the driver.",
        r"driver version is insufficient",
    ),
    FailureKind(
        "library_mismatch",
        "The binary was built against other libraries than this board's. Build it for this board; for "
        "onnxruntime, unset ort_build_wheel.",
        r"failed to load library \S*libonnxruntime_providers",
        r"(?:ImportError|OSError|lookup error).*undefined symbol",
        r"CUDNN_STATUS_\w*VERSION_MISMATCH|cuDNN version incompatib",
        r"compiled with an unsupported toolchain|compiled with different CUDA",
        r"detected CUDA version .* mismatches",
    ),
    FailureKind(
        "library_missing",
        "{name} cannot be loaded. Install the package that provides it, or add its directory to ld.so.conf.d "
        "and run ldconfig.",
        r"([\w.+-]+\.so[\d.]*)" + _NOT_LOADED,
    ),
    FailureKind(
        "cpu_fallback",
        "The installed onnxruntime did not use the GPU. Remove any CPU package of the same import name and "
        "install the GPU build alone, or set ort_build_device to cpu to use the CPU.",
        r"provider '\w+' is (?:unavailable|not in available provider names)",
        r"is not in available provider names",
        r"failed to create \w+ExecutionProvider|falling back to \[?'?CPUExecutionProvider",
        matches_warnings=True,
    ),
    FailureKind(
        "cpu_fallback",
        "Some nodes of the model can only run on the CPU. Check that the provider loaded and supports the "
        "model's operators.",
        r"fallback to CPU EP has been explicitly disabled",
    ),
    FailureKind(
        "cpu_fallback",
        "This package was built without CUDA or TensorRT. Install a GPU build for this board "
        "(in Paddle, WITH_GPU=ON and WITH_TENSORRT=ON).",
        r"not compiled with (?:CUDA|GPU)|tensorrt_subgraph_pass has not been registered",
        r"cannot use GPU because you have installed CPU version|please compile with (?:gpu|TensorRT)",
    ),
    FailureKind(
        "unsupported",
        "NCCL is not usable here: stock NCCL does not run on Tegra, and Jetson builds of PyTorch leave it "
        "out. Use Gloo or MPI.",
        r"not compiled with NCCL|doesn't have NCCL built in|nvmlDeviceGetP2PStatus.*not supported",
        matches_warnings=True,
    ),
    FailureKind(
        "cpu_architecture",
        "A binary uses instructions that this CPU does not support. If 'import numpy' alone fails, it is NumPy 1.19.5: "
        "install 1.19.4, or set OPENBLAS_CORETYPE=ARMV8. Otherwise build it for this board.",
        r"illegal instruction(?: +\(core dumped\)|$)|非法指令|Signals\.SIGILL",
    ),
    FailureKind(
        "python_version",
        "This code needs a newer Python than the one that ran it. Use a newer interpreter or an older "
        "version of the code; ansible-core 2.16 is the last for Python 3.6.",
        r"future feature annotations is not defined",
    ),
    FailureKind(
        "python_version",
        "apt's Python bindings exist only for the system's Python. Install packages with apt-get instead "
        "of the apt module.",
        r"could not import the python3?-apt module|python3?-apt must be installed|no module named 'apt_pkg'",
    ),
    FailureKind(
        "python_dependency",
        "The system's Python takes no packages from pip. Use a venv: add the package to python_env_packages, or "
        "create one with 'python3 -m venv --system-site-packages'.",
        r"externally[- ]managed",
    ),
    FailureKind(
        "python_dependency",
        "PyPI has no TensorRT for Jetsons. Use JetPack's binding: install python3-libnvinfer, and use the shared "
        "venv or one with --system-site-packages.",
        r"TensorRT (?:does not currently build|currently only builds) wheels",
        r"(?:satisfies the requirement|no matching distribution found for) (?:nvidia-)?tensorrt",
    ),
    FailureKind(
        "python_dependency",
        "{name} does not match this Python or platform. Compare the tags in its file name with the board's "
        "Python and CPU, and upgrade pip if they agree.",
        r"(\S*) ?is not a supported wheel on this platform",
    ),
    FailureKind(
        "python_dependency",
        "This release of {name} does not support the board's Python. Pin one that does.",
        r"([\w.-]+)'? requires (?:a different Python|Python ')",
    ),
    FailureKind(
        "python_dependency",
        "The index has no {name} for this Python and CPU. Pin a version that it has, or build one; a CPU "
        "package is no substitute for a GPU one.",
        r"(?:could not find a version that satisfies the requirement"
        r"|no matching distribution found for) (\S+)",
    ),
    FailureKind(
        "python_dependency",
        "A package was built for another NumPy. Pin the NumPy that it supports: below 2 for most Jetson "
        "wheels, and 1.23.5 for code that uses numpy.bool.",
        r"compiled using NumPy 1\.x cannot be run|module 'numpy' has no attribute|numpy\.\w+ size changed",
        r"numpy\.core\.multiarray failed to import|_ARRAY_API not found|compiled against (?:API|ABI) version",
    ),
    FailureKind(
        "python_dependency",
        "This Python has no TensorRT binding. JetPack's is for the system Python only: install "
        "python3-libnvinfer and use that interpreter.",
        r"no module named '?tensorrt\b",
    ),
    FailureKind(
        "python_dependency",
        "This Python cannot import {name}. Install the package that provides it for the same interpreter.",
        r"no module named '?([\w.]+)",
    ),
    FailureKind(
        "python_dependency",
        "The code expects another version of {name}. Pin versions that were released together.",
        r"cannot import name '\w+' from '([\w.]+)|module '(collections)' has no attribute",
    ),
    FailureKind(
        "python_dependency",
        "The requested Python packages conflict. Loosen or align the pins that pip lists.",
        r"ResolutionImpossible|have conflicting dependencies",
    ),
    FailureKind(
        "model",
        "A PRelu slope has a shape that the importer rejects. Reshape it to (channels, 1, 1).",
        r"slope tensor must be unidirectional broadcastable|elemwise\.py.*, in prelu AssertionError",
    ),
    FailureKind(
        "model",
        "Two shapes in the model are incompatible in a matrix product. Check for a Flatten with axis -1 before it.",
        r"matmul requires the reduction length",
    ),
    FailureKind(
        "model",
        "The model's opset or IR version is newer than this runtime supports. Export it with an older one.",
        r"unsupported model IR version|only \*?guarantees\*? support for models stamped with",
    ),
    FailureKind(
        "source_mismatch",
        "The code was written for another version of this library. Give TVM its target as a dictionary, and "
        "TensorRT its strides as tuples.",
        r"cannot parse target string|incompatible function arguments.*(?:tensorrt|\(\[1, 1\], \[1, 1\]\))",
    ),
    FailureKind(
        "rpc",
        "No TVM RPC server has this key. Use the same key on the board and in the client.",
        r"cannot find server that matches key",
    ),
    CRASH,
)
