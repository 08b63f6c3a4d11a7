"""How a course's requirements, locks, class list, files, models and homes scale, each through its playbook."""

import base64
import random
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from rig.lab import Lab

from benchmarks.delivery import Workload, write_files
from benchmarks.provisioning import LABS
from benchmarks.scale_boards import time_playbook
from benchmarks.scale_wheels import write_wheel
from benchmarks.timing import Cases, InvalidRunError, Timing, require_unchanged
from plugins.module_utils.core import paths
from plugins.plugin_utils.core.protobuf import encode_message

# The usual sizes. Each case also runs at ten times its size.
PACKAGE_COUNT, STUDENT_COUNT, FILE_COUNT, MODEL_MB, HOME_KB = 20, 30, 500, 20, 1000
SCALE_FACTORS = (1, 10)
_ED25519_PREFIX = b"\0\0\0\x0bssh-ed25519\0\0\0\x20"
_ONNX_FLOAT, _ONNX_INT64 = 1, 7


def _time_run(lab: Lab, playbook: str, directory: Path, **variables: object) -> Timing:
    return time_playbook(lab, playbook, "--limit=board", {"boards_store": directory / "store", **variables})


def _require_count(lab: Lab, script: str, expected_count: int) -> None:
    if (count := len(lab["board"].run(script).stdout.splitlines())) != expected_count:
        raise InvalidRunError(f"`{script}` printed {count} lines on the board, and not {expected_count}.")


def _measure_requirements(lab: Lab, directory: Path, factor: int) -> Cases:
    """Each package has 50 modules, and depends on up to three earlier ones."""
    count, rng, wheels = PACKAGE_COUNT * factor, random.Random(factor), directory / "wheels"
    wheels.mkdir()
    for index in range(count):
        modules = [
            (f"course{index}/part{number}.py", [b"value = %d\n" % number * 100]) for number in range(50)
        ]
        dependencies = [f"course{other}>=1" for other in rng.sample(range(index), min(index, 3))]
        write_wheel(wheels, f"course{index}", modules, dependencies)
    requirements = directory / "requirements.txt"
    requirements.write_text(
        f"--find-links {wheels}\n" + "".join(f"course{index}\n" for index in range(count))
    )
    variables = {"python_env_packages": [requirements], "python_env_locks": directory / "locks"}
    yield f"requirements, {count} packages", _time_run(lab, "site", directory, **variables)
    yield "  converged", require_unchanged(_time_run(lab, "site", directory, **variables))
    lab.recreate("board")
    yield "  from the lock, with an empty store", _time_run(lab, "site", directory / "other", **variables)
    _require_count(lab, f"ls -d {paths.VENV}/lib/*/site-packages/course*.dist-info", count)


def _measure_students(lab: Lab, directory: Path, factor: int) -> Cases:
    count, rng = STUDENT_COUNT * factor, random.Random(factor)
    keys = (base64.b64encode(_ED25519_PREFIX + rng.randbytes(32)).decode() for _ in range(count))
    class_list = directory / "class.csv"
    class_list.write_text(
        "username,key\n" + "".join(f"pupil{index},ssh-ed25519 {key}\n" for index, key in enumerate(keys))
    )
    variables = {"boards_students_file": class_list, "collect_directory": directory / "homes"}
    yield f"class list, {count} students", _time_run(lab, "enroll", directory, **variables)
    yield "  converged", require_unchanged(_time_run(lab, "enroll", directory, **variables))
    _require_count(lab, "getent passwd | grep ^pupil", count)
    lab["board"].run(
        f"for home in /home/pupil*; do head -c {HOME_KB}k /dev/urandom | split -b 20k - $home/; "
        "chown -R --reference=$home $home; done"
    )
    yield f"collect, {count} homes of {HOME_KB} KB", _time_run(lab, "collect", directory, **variables)
    yield "  unchanged", _time_run(lab, "collect", directory, **variables)
    if len(list(directory.glob("homes/board/pupil*/*.tar.gz"))) != count:
        raise InvalidRunError(f"collect did not save each of the {count} homes once.")


def _measure_files(lab: Lab, directory: Path, factor: int) -> Cases:
    workload = Workload(FILE_COUNT * factor, 100_000)
    write_files(directory / "data", workload)
    files = {"data": directory / "data"}
    yield f"files, {workload.file_count} of 100 KB", _time_run(lab, "site", directory, boards_files=files)
    yield "  converged", require_unchanged(_time_run(lab, "site", directory, boards_files=files))
    _require_count(lab, f"find {paths.HOME}/files/data/ -type f", workload.file_count)


def _write_model(path: Path, megabytes: int) -> None:
    """Write an ONNX model that looks up one row in an embedding table of `megabytes`."""

    def encode_tensor_type(name: str, element_type: int, *shape: int) -> bytes:
        dimensions = encode_message({1: [encode_message({1: [size]}) for size in shape]})
        tensor = encode_message({1: [element_type], 2: [dimensions]})
        return encode_message({1: [name], 2: [encode_message({1: [tensor]})]})

    # Without the top bits of any byte, each float is finite.
    weights = b"".join(map(random.Random(0).randbytes, [10**6] * megabytes)).translate(bytes(range(64)) * 4)
    graph: dict[int, Sequence[int | str | bytes]] = {
        1: [encode_message({1: ["table", "row"], 2: ["vector"], 4: ["Gather"]})],
        2: ["embedding"],
        5: [encode_message({1: [megabytes * 1000, 250], 2: [_ONNX_FLOAT], 8: ["table"], 9: [weights]})],
        11: [encode_tensor_type("row", _ONNX_INT64, 1)],
        12: [encode_tensor_type("vector", _ONNX_FLOAT, 1, 250)],
    }
    path.write_bytes(encode_message({1: [4], 7: [encode_message(graph)], 8: [encode_message({2: [9]})]}))


def _measure_models(lab: Lab, directory: Path, factor: int) -> Cases:
    # A command's peak memory includes that of the process that started it.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(_write_model, directory / "model.onnx", MODEL_MB * factor).result()
    _time_run(lab, "site", directory, boards_stacks=["onnxruntime"])
    models = {"embedding": directory / "model.onnx"}
    yield f"models, {MODEL_MB * factor} MB", _time_run(lab, "site", directory, boards_models=models)
    yield "  converged", require_unchanged(_time_run(lab, "site", directory, boards_models=models))
    _require_count(lab, f"ls {paths.HOME}/models/embedding/*.onnx", 1)


FEATURES: tuple[Callable[[Lab, Path, int], Cases], ...] = (
    _measure_requirements,
    _measure_students,
    _measure_files,
    _measure_models,
)


def measure_cases() -> Cases:
    with Lab(LABS / "features.yml") as lab:
        for measure_feature in FEATURES:
            for factor in SCALE_FACTORS:
                with tempfile.TemporaryDirectory(prefix="bench") as directory:
                    yield from measure_feature(lab, Path(directory), factor)
                lab.recreate("board")
