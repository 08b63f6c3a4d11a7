"""Names TVM's and Paddle Lite's models for the loader. Their stacks build and check them, in the venv."""

from ....module_utils.operations.benchmark.board import LITE_MODELS_DIRECTORY, TVM_MODELS_DIRECTORY
from ....module_utils.operations.benchmark.types import ModelVariant
from ....module_utils.resources.delivery.types import TreeState
from ....module_utils.resources.venv.types import StackState
from ...store.store import Store
from .generated import ensure_description

VARIABLES = ("tvm_cross_models", "paddle_lite_models")


def plan_compiled_models(store: Store, stacks: dict[str, StackState]) -> dict[str, TreeState]:
    """If both stacks have a model of one name, TVM's takes precedence."""
    arguments = {name: stack["proof"]["argument"] for name, stack in stacks.items()}
    trees = {}
    for name, inputs in arguments.get("paddle_lite", {}).get("models", {}).items():
        # The library does not report its inputs' types, and misreads an array of another type.
        path = f"{LITE_MODELS_DIRECTORY}/{name}.nb"
        description = ModelVariant(runtime="paddle_lite", path=path, inputs=inputs)
        trees[name] = TreeState(parts=[ensure_description(store, description)])
    for path in arguments.get("tvm", {}):
        if (name := path.removeprefix("models/")) != path:
            trees[name] = TreeState(parts=[], target=f"{TVM_MODELS_DIRECTORY}/{name}")
    return trees
