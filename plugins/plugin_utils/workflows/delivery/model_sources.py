"""Parses boards_models, stores each model, and rejects one that a board's onnxruntime cannot load."""

from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.operations.benchmark.types import InputSpec
from ....module_utils.resources.delivery.models import LOADER_NAME
from ....module_utils.resources.delivery.types import TreePart
from ...core.errors import collect_errors, raise_errors
from ...core.protobuf import MalformedMessageError, Message
from ...settings import parsing
from ...settings.settings import Settings
from ...stacks.onnxruntime.versions import format_max_opset
from ...stacks.tvm.models import parse_tolerance
from ...store.store import Entry, Store
from ..benchmark.inputs import parse_shapes, resolve_inputs
from ..benchmark.model import Model, map_file
from ..benchmark.onnx_model import read_onnx
from .locations import LOCATION_KEYS, Location, parse_entries, parse_location
from .sources import ensure_source, scan_location
from .stored_trees import ensure_tree, get_tree_part
from .tree_scan import ScannedTree, hash_files

VARIABLE = "boards_models"
MODEL_FILE = "model.onnx"
_KEYS = (*LOCATION_KEYS, "shapes", "precision", "device", "tolerance")
# Relative to an output's largest value. From Ampere on, GPUs multiply FP32 with 10 bits of mantissa.
# In a quantized model, a difference in the last bit can move a value to the next of 256 levels.
TOLERANCES = frozendict(fp32=0.01, fp16=0.05, int8=0.1)
_FLOAT16 = 10
# From onnx.helper.VERSION_TABLE: the IR version of the ONNX releases from each opset on.
IR_VERSIONS = frozendict({11: 6, 12: 7, 15: 8, 19: 9, 21: 10, 23: 11, 24: 12, 25: 13, 28: 14})


class ModelOptions(TypedDict):
    """All that the inventory says about a model. A board's record stores it, for runs without the variable."""

    source: TreePart
    inputs: list[InputSpec]
    outputs: list[str]
    precision: str
    device: str
    tolerance: float
    opset: int
    ir_version: int


def ensure_model_sources(host: str, settings: Settings) -> dict[str, ModelOptions] | None:
    """Return None if the variable is unset."""
    models = parse_entries(settings, VARIABLE, _KEYS, partial(_parse_model, host, settings))
    if LOADER_NAME in (models or ()):
        raise ProvisioningError(f"{LOADER_NAME} cannot be a name in {VARIABLE}.", "Use another name.")
    return models


def _parse_model(host: str, settings: Settings, title: str, fields: dict[str, object]) -> ModelOptions:
    errors: list[ProvisioningError] = []
    values: dict[str, Any] = {"shapes": {}, "precision": "fp32", "device": "auto", "tolerance": None}
    parsers = {
        "shapes": parse_shapes,
        "precision": parsing.create_choice_parser("fp32", "fp16"),
        "device": parsing.create_choice_parser("auto", "cuda", "cpu"),
        "tolerance": parse_tolerance,
    }
    for key in parsers.keys() & fields.keys():
        with collect_errors(errors):
            values[key] = settings.parse_value(f"{title}.{key}", fields[key], parsers[key])
    raise_errors(errors)
    store, location = Store.from_settings(settings), parse_location(settings, title, fields)
    entry = ensure_source(store, host, VARIABLE, location, partial(_store_model, store, location))
    try:
        inputs = resolve_inputs(Model(location.origin, entry.details["inputs"], {}), values["shapes"])
    except ProvisioningError as error:
        remedy = error.remedy.replace(" or benchmark_inputs", "").replace(
            "benchmark_shapes", f"{title}.shapes"
        )
        raise ProvisioningError(error.cause, remedy) from None
    return ModelOptions(
        source=get_tree_part(entry),
        inputs=inputs,
        outputs=entry.details["outputs"],
        precision=values["precision"],
        device=values["device"],
        tolerance=values["tolerance"]
        or max(TOLERANCES[values["precision"]], TOLERANCES[entry.details["precision"]]),
        opset=entry.details["opset"],
        ir_version=entry.details["ir_version"],
    )


def _store_model(store: Store, location: Location) -> Entry:
    if location.path and location.path.is_dir():
        raise ProvisioningError(f"{location.title} is a directory.", "Name the .onnx file in it.")
    file = scan_location(store, location).files[""]
    # Not the resolved path: a model hub's cache has symlinks side by side, to files with other names.
    path = location.path or Path(file.source)
    try:
        model, header = read_onnx(path), Message(map_file(path))
        opsets = [
            entry.get_integer(2) for entry in header.get_messages(8) if entry.get_text(1) in ("", "ai.onnx")
        ]
        details = {
            "inputs": list(model.inputs),
            "outputs": model.variants["onnx"]["outputs"],
            "opset": max(opsets, default=0),
            "ir_version": header.get_integer(1),
            "precision": _detect_precision(header.get_message(7)),
        }
    except (MalformedMessageError, RecursionError) as error:
        cause = f"{location.title} ({location.origin}) is not an ONNX model: {error}."
        raise ProvisioningError(cause, "Export it as ONNX, or download it again.") from None
    weights = {str(Path(name)): source for name, source in model.files.items() if name != path.name}
    if taken := [name for name in weights if Path(name).parts[0] in (MODEL_FILE, "model.json", "engine")]:
        raise ProvisioningError(
            f"{location.title} has weights in {taken[0]}.", "Export it with another name."
        )
    files = {MODEL_FILE: file, **(hash_files(weights, f"weights of {path}") if weights else {})}
    directories = {"", *(str(parent) for name in weights for parent in Path(name).parents[:-1])}
    return ensure_tree(store, ScannedTree(sorted(directories), files), location.origin, details, pack=False)


def _detect_precision(graph: Message) -> str:
    """Return the precision that the model was exported with."""
    if any("quantize" in node.get_text(4).lower() for node in graph.get_messages(1)):
        return "int8"
    return "fp16" if any(tensor.get_integer(2) == _FLOAT16 for tensor in graph.get_messages(5)) else "fp32"


def validate_model_version(name: str, options: ModelOptions, onnxruntime_version: str) -> None:
    if not (label := format_max_opset(onnxruntime_version)):
        return
    max_opset = int(label.removeprefix("opset "))
    max_ir_version = IR_VERSIONS[max(opset for opset in IR_VERSIONS if opset <= max_opset)]
    causes, remedies = [], []
    if options["opset"] > max_opset:
        causes.append(f"opset {options['opset']}")
        remedies.append(
            f"export it with opset_version={max_opset} (torch.onnx.export) or --opset {max_opset} (tf2onnx)"
        )
    if options["ir_version"] > max_ir_version:
        causes.append(f"IR version {options['ir_version']}")
        remedies.append(f"set model.ir_version = {max_ir_version} before onnx.save")
    if causes:
        raise ProvisioningError(
            f"The model {name} has {' and '.join(causes)}, but this board's onnxruntime {onnxruntime_version} "
            f"loads at most opset {max_opset} and IR version {max_ir_version}.",
            f"For this board, {', and '.join(remedies)}.",
        )
