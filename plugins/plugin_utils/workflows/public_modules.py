"""The modules that users may call in their own tasks. Their files in plugins/modules are documentation."""

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils.core import paths
from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.types import JsonObject
from ...module_utils.operations.public_modules import diagnose_log, patch_headers
from ...module_utils.resources.catalog import get_resource_class
from ...module_utils.resources.tensorrt.compiler import CUDA_INCLUDE_DIRECTORY
from ...module_utils.system.facts.gather import gather_facts
from ..board.board import Board
from .actions import filter_board_keys, merge_results, skip_task
from .provision import CONFIGURATIONS, configure_resource

_PHASE_OF_MODULE = {configuration.kind.name: phase for phase, configuration in CONFIGURATIONS.items()}
# Paths are of type str, since type path would expand ~ on the controller.
_ARGUMENT_SPECS: dict[str, JsonObject] = {
    "board_facts": {},
    "build_diagnose": {"log": {"required": True}},
    "tensorrt_header_patch": {
        "src": {"required": True},
        "dest": {"required": True},
        "compiler": {"default": "g++"},
        "include_dirs": {"type": "list", "elements": "str", "default": [CUDA_INCLUDE_DIRECTORY]},
    },
    "tensorrt_tarball": {"active": {"type": "dict"}, "keep": {"type": "list", "elements": "str"}},
    "tensorrt_tree": {"root": {"default": paths.TENSORRT_TREE}},
}


def run_module(module: str, board: Board, /, **arguments: object) -> JsonObject:
    if module in _PHASE_OF_MODULE:
        results = configure_resource(board, _PHASE_OF_MODULE[module], arguments)
        if not board.shipped:
            board.ensure_module_python()
        return (
            merge_results(results)
            if results
            else skip_task(f"This is not a {get_resource_class(module).family} board.")
        )
    validation = ArgumentSpecValidator(_ARGUMENT_SPECS[module]).validate(arguments)
    if validation.error_messages:
        raise ProvisioningError(f"{module} has invalid options: {' '.join(validation.error_messages)}")
    options = validation.validated_parameters
    match module:
        case "board_facts":
            return {"changed": False, "ansible_facts": {"board": board.query(gather_facts)}}
        case "build_diagnose":
            return {**filter_board_keys(board.query(diagnose_log, **options)), "changed": False}
        case "tensorrt_header_patch":
            return filter_board_keys(board.execute(patch_headers, check_mode=board.check_mode, **options))
    return merge_results([board.converge(get_resource_class(module), options)])
