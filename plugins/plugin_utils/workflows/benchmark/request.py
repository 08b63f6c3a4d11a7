"""The benchmark_* variables, parsed and validated before any board is contacted."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from ....module_utils.core.errors import ProvisioningError
from ...core.errors import collect_errors, raise_errors
from ...core.protobuf import MalformedMessageError
from ...settings import parsing
from ...settings.settings import Settings
from ...settings.unknown_names import find_unknown_names
from ...stacks.paddle_lite.models import list_models
from ...state.run import compute_once_per_run, get_run_directory
from .built_in import write_built_in_model
from .detection import validate_image
from .inputs import Shapes, parse_shapes, read_array_shapes
from .model import Model, map_file
from .onnx_model import read_onnx
from .paddle_model import PROGRAM_PATTERNS, find_program, read_paddle

DEVICES = ("cpu", "cuda", "tensorrt_fp32", "tensorrt_fp16")
# For each stack: the formats that it loads, and its devices. The first on the CPU is the others' reference.
ENGINES = {
    "onnxruntime": (("onnx",), DEVICES),
    "paddle": (("paddle", "paddle_json"), DEVICES),
    "paddle_lite": (("nb", "paddle"), DEVICES[:1]),
    "tvm": (("tvm",), DEVICES[:1]),
    "tensorrt": (("onnx",), DEVICES[2:]),
}
_FORMATS_REMEDY = "Specify an .onnx, .nb or .pdmodel file, or a Paddle model's directory."


@dataclass(frozen=True)
class BenchmarkRequest:
    # A model from the controller, the name of an installed one, or None for the built-in and all installed.
    model: Model | str | None
    shapes: Shapes
    arrays: Path | None
    image: Path | None
    labels: Path | None
    threshold: float
    stacks: list[str]
    devices: list[str]
    run_count: int
    max_seconds: int
    # By name: the program that each of the inventory's Paddle Lite models is converted from.
    paddle_lite_sources: dict[str, Path]

    @classmethod
    def from_settings(cls, settings: Settings) -> BenchmarkRequest:
        errors = find_unknown_names(settings.variables)
        with collect_errors(errors):
            request = cls._read_settings(settings)
        raise_errors(errors)
        return request

    @classmethod
    def _read_settings(cls, settings: Settings) -> BenchmarkRequest:
        arrays, image, labels = (
            settings.get_optional(f"benchmark_{name}", settings.parse_controller_file)
            for name in ("inputs", "picture", "labels")
        )
        requested_shapes = settings.get_optional("benchmark_shapes", parse_shapes) or {}
        model = settings.get_optional("benchmark_model", lambda value: _parse_model(value, settings))
        if model is None and (requested_shapes or arrays or image):
            raise ProvisioningError(
                "benchmark_shapes, benchmark_inputs and benchmark_picture require a custom model.",
                "Name it in benchmark_model.",
            )
        if arrays and image:
            raise ProvisioningError("benchmark_inputs and benchmark_picture are both set.", "Unset one.")
        if image:
            validate_image(image)
        return cls(
            model,
            {**requested_shapes, **(read_array_shapes(arrays) if arrays else {})},
            arrays,
            image,
            labels,
            settings.get("benchmark_threshold", _parse_fraction),
            settings.get("benchmark_stacks", _create_subset_parser(ENGINES, "a stack that runs models")),
            settings.get("benchmark_devices", _create_subset_parser(DEVICES, "a device")),
            settings.get("benchmark_runs", parsing.create_integer_parser(1, 100_000)),
            settings.get("benchmark_seconds", parsing.create_integer_parser(1, 600)),
            _find_paddle_lite_sources(settings),
        )


def ensure_built_in_model() -> Model:
    directory = get_run_directory() / "built-in"
    return compute_once_per_run("built-in model", lambda: write_built_in_model(directory))


def _find_paddle_lite_sources(settings: Settings) -> dict[str, Path]:
    try:
        return {model.name: model.program for model in list_models(settings)}
    except ProvisioningError:
        # site reports this error, and the installed models run without their sources.
        return {}


def _create_subset_parser(allowed_values: Iterable[str], description: str) -> Callable[[object], list[str]]:
    """The parser keeps the order of `allowed_values`, and returns all of them for an empty selection."""

    def parse_subset(value: object) -> list[str]:
        selected = [
            parsing.parse_choice(token, allowed_values, f"contains {token!r}, which is not {description}")
            for token in parsing.parse_tokens(value)
        ]
        return [allowed for allowed in allowed_values if allowed in selected or not selected]

    return parse_subset


def _parse_fraction(value: object) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (number := float(parsing.parse_text(value))) <= 1:
            return number
    raise parsing.InvalidValueError("is not a number from 0 to 1", "Write it like 0.5.")


def _parse_model(value: object, settings: Settings) -> Model | str:
    text = parsing.parse_text(value)
    candidates = settings.list_candidate_paths(Path(text).expanduser())
    directories = set(filter(Path.is_dir, map(Path.resolve, candidates)))
    if len(directories) > 1:
        names = " or ".join(sorted(map(str, directories)))
        raise parsing.InvalidValueError(f"could mean {names}", "Use a full path.")
    if directories:
        path = find_program(directories.pop())
    elif "/" in text or Path(text).suffix.lower() in (".onnx", ".nb", ".pdmodel", ".pdiparams", ".json"):
        path = settings.parse_controller_file(text)
    else:
        return text
    return compute_once_per_run(["model", str(path)], lambda: read_model(path))


def read_model(path: Path) -> Model:
    try:
        if path.suffix.lower() == ".onnx":
            return read_onnx(path)
        if path.suffix == ".nb":
            map_file(path)
            return Model(path.name, [], {"nb": {"path": path.name}}, {path.name: str(path)})
        if any(map(path.match, PROGRAM_PATTERNS)):
            return read_paddle(path)
    except (MalformedMessageError, RecursionError) as error:
        cause = f"{path} cannot be read as a model: {error}."
        raise ProvisioningError(cause, "Export or download it again.") from None
    except OSError as error:
        cause = f"{error.filename} cannot be read: {error.strerror}."
        raise ProvisioningError(cause, "Check its permissions.") from None
    raise ProvisioningError(f"{path} is not named like a model.", _FORMATS_REMEDY)
