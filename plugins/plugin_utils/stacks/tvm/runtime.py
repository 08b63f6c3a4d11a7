"""TVM's runtime for a board: one library with a C interface, which depends only on glibc."""

import shlex

from ..build import Build, Step
from ..steps import render_pkg_config
from .compiler import FFI, SUPPORT_DIRECTORY, Compiler, HostBuild, list_support_files
from .toolchain import Toolchain

_INTERFACE_FILES = ("edgelab_tvm.cc", "edgelab_tvm.h", "edgelab_tvm.py", "executor.h")


def create_runtime_build(compiler: Compiler, toolchain: Toolchain) -> Build:
    release = compiler.release
    if release.front_end == "relax":
        units, standard, sources = ["relax_runtime.cc", "ffi_runtime.cc"], "c++20", [FFI]
        includes = ["tvm-ffi", "tvm-ffi/include", "tvm-ffi/3rdparty/dlpack/include"]
        headers = "tvm-ffi/include/tvm tvm-ffi/3rdparty/dlpack/include/dlpack"
    else:
        units, standard, sources = ["relay_runtime.cc"], "c++17", []
        includes = [f"tvm/3rdparty/{name}" for name in ("dlpack/include", "dmlc-core/include", "compiler-rt")]
        headers = "tvm/3rdparty/dlpack/include/dlpack"
    sources += [compiler.source] if compiler.source else list_support_files("wheel_support.h")
    cxx = shlex.join(toolchain.get_command("c++"))
    flags = " ".join(f"-I{path}" for path in (SUPPORT_DIRECTORY.name, "tvm", "tvm/include", *includes))
    # Zig compiles its C++ library at the first link, so an empty link starts that in parallel.
    compile_script = f"""
: > empty.cc
printf '%s\\n' '-shared empty.cc -o empty.so' \\
  {" ".join(f"'-c {SUPPORT_DIRECTORY.name}/{unit} -o {unit}.o'" for unit in [*units, "edgelab_tvm.cc"])} |
  xargs -L 1 -P "$JOBS" {cxx} -std={standard} -fPIC -fvisibility=hidden -g0 -w -DNDEBUG {flags}
"""
    pkg_config = render_pkg_config("tvm_runtime", release.version, "tvm_runtime", "include")
    return HostBuild(
        version=release.version,
        part="runtime",
        reason="The official wheel supports few boards, and includes the complete compiler.",
        sources=(*sources, *list_support_files(*units, *_INTERFACE_FILES)),
        steps=(
            *([] if compiler.source else [Step("take the wheel's source", _COPY_SCRIPT)]),
            Step("compile", compile_script),
            Step("link", _LINK_SCRIPT.format(cxx=cxx)),
            Step("install", _INSTALL_SCRIPT.format(headers=headers) + pkg_config),
            Step("wheel", _WHEEL_SCRIPT.format(version=release.version)),
        ),
        core_minutes=15,
        python_packages=("flit-core<4", *([] if compiler.source else [str(release.wheel), str(FFI.sdist)])),
    )


_COPY_SCRIPT = """
rm -rf tvm && mkdir tvm
cp -r "${PYTHON%/bin/python}"/lib/python3.*/site-packages/tvm/{src,include,LICENSE,NOTICE} tvm
for header in include/tvm/support/{io,serializer,cuda/nvtx}.h src/support/{base64,bytes_io,utils}.h \\
    3rdparty/compiler-rt/builtin_fp16.h; do
  mkdir -p "tvm/${header%/*}"
  echo '#include <wheel_support.h>' > "tvm/$header"
done
"""
# Only C symbols are exported, so its C++ library cannot conflict with a program's.
_LINK_SCRIPT = """
echo '{{ global: TVM*; edgelab_tvm_*; local: *; }};' > exports.map
{cxx} -shared -s -Wl,-z,defs,--version-script=exports.map,-soname,libtvm_runtime.so *.cc.o -o libtvm_runtime.so
"""
_INSTALL_SCRIPT = """
rm -rf "$DESTDIR$PREFIX"
mkdir -p "$DESTDIR$PREFIX"/{{lib,include}}
cp libtvm_runtime.so "$DESTDIR$PREFIX/lib"
cp -r tvm_files/edgelab_tvm.h {headers} "$DESTDIR$PREFIX/include"
cp tvm/LICENSE tvm/NOTICE "$DESTDIR$PREFIX"
"""
_WHEEL_SCRIPT = """
cat > tvm_files/pyproject.toml <<'END'
[project]
name = "edgelab_tvm"
version = "{version}"
description = "Runs the models that TVM has compiled for this board"
requires-python = ">=3.6"
END
"$PYTHON" -m flit_core.wheel tvm_files --outdir "$OUT"
"""
