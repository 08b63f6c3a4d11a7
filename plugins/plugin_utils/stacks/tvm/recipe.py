"""TVM: a runtime and the configured models, all cross-built on a build host or the controller."""

import json
import shlex

from ....module_utils.core.disks import GIB, MIB
from ....module_utils.core.errors import ProvisioningError
from ....module_utils.system.facts.gather import BoardFacts
from ...settings.settings import Settings
from ..build import Build, Source, Step
from ..recipe import Installation, InstallPlan, Recipe, get_requested_device
from .compiler import OLD_ONNX, SUPPORT_DIRECTORY, Compiler, HostBuild, list_support_files
from .models import SELFTEST, Model, list_models
from .runtime import create_runtime_build
from .toolchain import Toolchain

# With the last numpy that it imports with, which is too old for onnxruntime.
MXNET_PACKAGES = ["mxnet==1.9.1", "numpy==1.23.5"]


class Tvm(Recipe):
    name = "tvm"
    provides = ("edgelab-tvm",)

    def create_plan(self, facts: BoardFacts, settings: Settings) -> InstallPlan:
        if get_requested_device(settings) == "gpu":
            raise ProvisioningError(
                "boards_device is gpu, but tvm compiles models for the CPU only.",
                "Set boards_device to auto for this board, or remove the stack from it.",
            )
        compiler, toolchain = Compiler.from_settings(settings), Toolchain.from_facts(facts, settings)
        models = tuple(list_models(settings) or [SELFTEST])
        return InstallPlan(
            "cpu",
            compiler.release.version,
            build=create_runtime_build(compiler, toolchain),
            parts=tuple(_create_model_build(model, compiler, toolchain) for model in models),
            details=models,
        )

    def get_installation(self, plan: InstallPlan, version: str, facts: BoardFacts) -> Installation:
        models: tuple[Model, ...] = plan.details
        model_count = sum(model != SELFTEST for model in models)
        return Installation(
            smoke_test_argument={model.directory: model.tolerance for model in models},
            # PyPI has no numpy for armhf.
            requirements=() if facts["arch"] == "armv7l" else ("numpy",),
            annotation=f"{model_count or 'no'} model{'' if model_count == 1 else 's'}",
        )

    def estimate_disk_bytes(self, plan: InstallPlan) -> int:
        models: tuple[Model, ...] = plan.details
        files = [file for model in models for file in (model.file, model.params) if file]
        # A model is stored twice: as an archive, and unpacked.
        return 100 * MIB + 2 * sum(file.stat().st_size for file in files)


def _create_model_build(model: Model, compiler: Compiler, toolchain: Toolchain) -> Build:
    release = compiler.release
    output = f'"$DESTDIR$PREFIX/{model.directory}"'
    model_json = _quote_json({"name": model.name, "inputs": model.inputs})
    sources, dependencies, packages = _list_model_sources(model), [], [release.onnxruntime]
    if not model.params:
        generate = "" if model.file else _render_command("make_selftest")
        read_script = generate + _render_command("read_onnx", model_json, output)
    elif release.front_end == "relay":
        read_script = _MXNET_PRELUDE + _render_command("read_mxnet", model_json, output)
        packages = MXNET_PACKAGES
    else:
        # MXNet needs an older numpy than this TVM does, so it runs in a separate build.
        dependencies = [_create_conversion_build(model, compiler, model_json)]
        converted = f'"$NEEDS/{dependencies[0].part}"'
        read_script = f"mkdir -p {output}\ncp -r {converted}/folder/. {output}\ncp {converted}/model.onnx ."
        sources = list_support_files("model_folder.py")
    linker = [*toolchain.get_command("cc"), "-shared", "-s", "-lm"]
    target_json = _quote_json({"target": toolchain.tvm_target, "linker": linker})
    program = f"compile_{release.front_end}"
    scripts = ["cross.py", f"{program}.py", *(["loop_schedule.py"] if release.front_end == "relax" else [])]
    build = HostBuild(
        version=release.version,
        part=f"model {model.name}",
        reason="A model is compiled for the board's CPU.",
        sources=(*sources, *list_support_files(*scripts)),
        steps=(Step("read", read_script), Step("compile", _render_command(program, target_json, output))),
        core_minutes=4,
        peak_job_memory_bytes=2 * GIB,
        python_packages=tuple(packages),
        dependencies=tuple(dependencies),
    )
    return compiler.attach_to_build(build)


def _create_conversion_build(model: Model, compiler: Compiler, model_json: str) -> Build:
    outputs = '"$DESTDIR$PREFIX/folder"', '"$DESTDIR$PREFIX/model.onnx"'
    return HostBuild(
        version=compiler.release.version,
        part=f"ONNX of {model.name}",
        reason="This TVM has no MXNet front end.",
        sources=_list_model_sources(model),
        steps=(Step("convert", _MXNET_PRELUDE + _render_command("read_mxnet", model_json, *outputs)),),
        core_minutes=1,
        python_packages=(*MXNET_PACKAGES, OLD_ONNX),
        class_fields=(),
    )


def _list_model_sources(model: Model) -> tuple[Source, ...]:
    if model.params:
        return (
            Source("source-symbol.json", file=model.file, unpack=False),
            Source("source.params", file=model.params, unpack=False),
            *list_support_files("model_folder.py", "read_mxnet.py"),
        )
    readers = list_support_files("model_folder.py", "read_onnx.py")
    if model.file:
        return (Source("source.onnx", file=model.file, unpack=False), *readers)
    return (*list_support_files("make_selftest.py"), *readers)


def _render_command(name: str, *arguments: str) -> str:
    return " ".join(['"$PYTHON" -m', f"{SUPPORT_DIRECTORY.name}.{name}", *arguments]) + "\n"


def _quote_json(value: object) -> str:
    return shlex.quote(json.dumps(value, sort_keys=True))


# Its wheel leaves libquadmath and libgomp to the system, and its arm64 wheel needs Arm's libraries.
_MXNET_PRELUDE = """
if [ "$(uname -m)" != x86_64 ]; then
  echo 'error: MXNet runs only on x86-64. Name such a machine in build_hosts, or list the model as ONNX.'
  exit 1
fi
export LD_LIBRARY_PATH="$TOOLS/lib"
"""
