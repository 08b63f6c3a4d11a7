import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.builds import compilers
from ansible_collections.edgelab.boards.plugins.module_utils.builds.cuda_toolkit import compute_toolkit_digest
from ansible_collections.edgelab.boards.plugins.module_utils.builds.distcc import Distcc
from ansible_collections.edgelab.boards.plugins.module_utils.builds.nvcc_jobs import (
    LocalCompileError,
    split_steps,
)
from ansible_collections.edgelab.boards.plugins.module_utils.core import files
from ansible_collections.edgelab.boards.plugins.module_utils.system.build_paths import BuildPaths
from rig.cuda import COMPILER_PACKAGES

from tools.conda import ensure_conda_prefix

COMPILERS = {os.path.realpath(shutil.which("gcc")): "/usr/bin/helper-gcc"}
# CUDA 10 runs cicc before it preprocesses for the host. 10.1 redirects the preprocessor's output, and 10.2 has -o.
CUDA_10_LISTING = """\
#$ _SPACE_=
#$ PATH=/cuda/nvvm/bin:/usr/bin
#$ LIBRARIES=  "-L/cuda/lib/stubs" "-L/cuda/lib"
#$ gcc -D__CUDA_ARCH__=530 -E -x c++ -include "cuda_runtime.h" "k.cu" > "/job/t-6_k.cpp1.ii"
#$ cicc --c++14 -arch compute_53 --gen_module_id_file "/job/t-6_k.cpp1.ii" -o "/job/t-5_k.ptx"
#$ ptxas -arch=sm_53 "/job/t-5_k.ptx" -o "/job/t-7_k.cubin"
#$ fatbinary "--image=profile=sm_53,file=/job/t-7_k.cubin" --embedded-fatbin="/job/t-2_k.fatbin.c"
#$ rm /job/t-2_k.fatbin
#$ gcc -E -x c++ -include "cuda_runtime.h" "k.cu" -o "/job/t-4_k.cpp4.ii"
#$ cudafe++ --c++14 --gen_c_file_name "/job/t-5_k.cudafe1.cpp" "/job/t-4_k.cpp4.ii"
#$ gcc -D__CUDA_ARCH__=530 -c -x c++ -O2 -o "out/k.o" "/job/t-5_k.cudafe1.cpp"
"""
KERNEL = """
#include "host.h"
#ifdef __CUDA_ARCH__
#include "device.h"
#endif
namespace { __device__ int counter; }
__global__ void scale(float *values) { int unused; values[threadIdx.x] *= FACTOR + counter++; }
const char *launch(float *values) { scale<<<1, 1>>>(values); return TEXT "é"; }
"""
# Acts like distcc with one helper, which has no file of the project.
FAKE_DISTCC = """#!/bin/sh -e
echo "$1 $DISTCC_HOSTS" >>"$0.log"
[ "$1" != env ] && [ -z "$HELPER_IS_DOWN" ] || exec "$@"
mkdir "$0.tmp"
"$1" "$2" -E >"$0.tmp/job.ii"
mv project hidden
env -i PATH=/usr/bin "$1" "$0.tmp/job.ii" -c -o "$0.tmp/job.o"
mv hidden project
mv "$0.tmp/job.o" "$5"
"""


def test_cuda_10_preprocesses_on_builder_and_runs_the_rest_remotely():
    steps = split_steps(CUDA_10_LISTING, "/job", COMPILERS, [])
    local, remote = ([step for step in side if not step.startswith("export ")] for side in steps[:2])
    assert [step.split()[-1] for step in local] == ['"/job/t-6_k.cpp1.ii"', '"/job/t-4_k.cpp4.ii"']
    assert [step.split()[0] for step in remote] == [
        "cicc",
        "ptxas",
        "fatbinary",
        "cudafe++",
        "/usr/bin/helper-gcc",
    ]
    assert remote[-1].endswith('-O2 -o "$3" "t-5_k.cudafe1.cpp"') and "/job" not in "".join(remote)
    assert steps.output == "out/k.o"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("-O2", "-mcpu=native"),
        ("-O2", "--coverage"),
        ("-O2", "-gsplit-dwarf"),
        ("-O2", "-include config.h"),
        ("ptxas", "ptxas -g"),
        ("ptxas", "ptxas --generate-line-info"),
        ("ptxas", "nvlink"),
        ("#$ gcc", "#$ clang"),
        # With --keep, the files are not temporary.
        ("/job/", ""),
        ('cudafe1.cpp"\n', 'cudafe1.cpp"\n#$ gcc out/k.o -o program\n'),
        (" -c ", " -E "),
    ],
)
def test_step_that_needs_builder_keeps_compile_local(old, new):
    with pytest.raises(LocalCompileError):
        split_steps(CUDA_10_LISTING.replace(old, new), "/job", COMPILERS, [])


@pytest.mark.parametrize("seed", range(5))
def test_any_environment_value_and_warning_stay_text(seed):
    text = "".join(random.Random(seed).choices("ab $`'\"\\;&|<>*#=é", k=40))
    steps = split_steps(f"#$ VALUE={text}\nwarning: {text}\n{CUDA_10_LISTING}", "/job", COMPILERS, [])
    script = "\n".join(step for step in steps.remote if step.startswith(("export ", "printf ")))
    result = subprocess.run(["dash", "-c", script + '\nprintf %s "$VALUE"'], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == (text, f"warning: {text}\n")


@pytest.fixture
def toolkit():
    return ensure_conda_prefix("cuda-12.6", COMPILER_PACKAGES)


@pytest.fixture
def run_in_build(tmp_path, toolkit, monkeypatch):
    """Return a function that runs a command in the environment of a build with a C++ and a CUDA helper."""
    monkeypatch.setattr(compilers, "CUDA", str(toolkit))
    # Ansible's loader, which no board uses, returns bytes.
    monkeypatch.setattr(compilers, "read_module_source", lambda module: Path(module.__file__).read_text())
    python = ensure_conda_prefix("python", ["python=3.6"]) / "bin/python"
    monkeypatch.setattr(compilers, "sys", SimpleNamespace(executable=str(python)))
    programs = {"distcc": FAKE_DISTCC, "ccache": '#!/bin/sh\nexec "$@"'}
    for name, text in programs.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    helpers = [{"slots": 8}, {"slots": 3, "compiles_cuda": True}]
    plan = {"control": "/c", "tree": str(tmp_path), "ccache_size": 0}
    plan["triplet"] = subprocess.getoutput("g++ -dumpmachine")
    paths = BuildPaths.from_plan(plan)
    distcc = Distcc({"helpers": helpers, "client": str(tmp_path / "distcc"), "compiles_too": False}, paths)
    environment = compilers.prepare_compilers(plan, distcc, 2, 11)
    (tmp_path / "tmp").mkdir()
    environment |= {"PATH": f"{paths.wrappers}:{tmp_path}:/usr/bin:/bin", "TMPDIR": str(tmp_path / "tmp")}
    environment["LC_ALL"] = "C.UTF-8"

    def run_command(*command, **variables):
        return subprocess.run(
            command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True
        )

    return run_command


def test_real_nvcc_gives_same_device_code_through_helper(tmp_path, toolkit, run_in_build):
    (tmp_path / "project").mkdir()
    for name, text in {"k.cu": KERNEL, "host.h": "#define FACTOR 3\n", "device.h": "// GPU\n"}.items():
        (tmp_path / "project" / name).write_text(text)
    flags = """-g -arch=sm_87 -dc project/k.cu '-DTEXT="a b"' -MD -MT target -MF k.d"""
    rules = f"remote local:\n\t$(NVCC) {flags} -o '$@ k.o'\n"
    (tmp_path / "Makefile").write_text("NVCC = /missing\n" + rules)

    remote_run = run_in_build("make", "remote")
    assert remote_run.returncode == 0, remote_run.stderr
    assert '"unused" was declared but never referenced' in remote_run.stderr
    dependencies = (tmp_path / "k.d").read_text().split()
    assert dependencies[0] == "target:" and {"project/k.cu", "project/host.h", "project/device.h"} < set(
        dependencies
    )
    hosts = (tmp_path / "distcc.log").read_text()
    assert hosts.endswith(" @helper1-0/3,lzo\n") and "helper0" not in hosts

    assert run_in_build("make", "local", HELPER_IS_DOWN="1").returncode == 0
    cubins = []
    for side in ("remote", "local"):
        (tmp_path / side).mkdir()
        command = [toolkit / "bin/cuobjdump", "--extract-elf", "all", tmp_path / f"{side} k.o"]
        subprocess.run(command, cwd=tmp_path / side, check=True)
        cubins += [path.read_bytes() for path in (tmp_path / side).iterdir()]
    assert len(cubins) == 2 and cubins[0] == cubins[1]
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    "arguments", ["-G -c k.cu", "--keep -c k.cu", "-dlink k.o", "-ptx k.cu", "-c k.cc", "--unknown"]
)
def test_other_nvcc_commands_take_local_slot(tmp_path, toolkit, run_in_build, arguments):
    for name in ("k.cu", "k.cc", "k.o"):
        (tmp_path / name).touch()
    (tmp_path / "distcc").write_text('#!/bin/sh\necho "$DISTCC_HOSTS" "$@"')
    output = run_in_build(tmp_path / "work/compilers/wrapped-nvcc", *arguments.split()).stdout
    assert output == f"--localslots=2 localhost/2 env {toolkit}/bin/nvcc {arguments}\n"


def test_script_that_replaces_nvcc_takes_local_slot(tmp_path, run_in_build):
    result = run_in_build(
        tmp_path / "work/compilers/launch-nvcc", sys.executable, "-c", "import sys; print(sys.argv)"
    )
    assert result.stdout == "['-c']\n"
    assert (tmp_path / "distcc.log").read_text() == "env --localslots=2 localhost/2\n"


def test_toolkit_digest_requires_equal_and_protected_files(tmp_path, monkeypatch):
    names = "bin/cudafe++ bin/ptxas bin/fatbinary nvvm/bin/cicc nvvm/libdevice/a.bc include/crt/a.h include/fatbinary.h"
    assert compute_toolkit_digest(str(tmp_path)) == ""
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    # /tmp itself is writable by everyone.
    monkeypatch.setattr(files, "_walk_components", lambda path: [path])
    digest = compute_toolkit_digest(str(tmp_path))
    (tmp_path / "nvvm/bin/cicc").write_text("patched")
    assert digest and compute_toolkit_digest(str(tmp_path)) not in (digest, "")
    (tmp_path / "nvvm/bin/cicc").chmod(0o777)
    assert compute_toolkit_digest(str(tmp_path)) == ""
