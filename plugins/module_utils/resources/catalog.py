"""The resources that `site` manages. What `enroll` creates is not listed, and is never removed."""

import importlib
from typing import Type

from .base import AnyResource

# The class of each resource by its name, in the order of removal. A board imports only those that it has.
RESOURCES = {
    "models": "delivery.models:DeliveredModels",
    "files": "delivery.trees:DeliveredFiles",
    "shared_venv": "venv.shared:SharedVenv",
    "tensorrt_tree": "tensorrt.tree:TensorrtTree",
    "tensorrt_tarball": "tensorrt.tarball:TensorrtTarball",
    "swap_file": "swap:SwapFile",
    "governors": "governors:Governors",
    "jetson_performance": "jetson.performance:JetsonPerformance",
    "desktop": "desktop:Desktop",
    "student_access": "students.access:StudentAccess",
    "login_settings": "login:LoginSettings",
    "apt_packages": "packages:AptPackages",
    "proxy": "proxy:Proxy",
    "board_clock": "clock:BoardClock",
}


def get_resource_class(name: str) -> Type[AnyResource]:
    module, _, class_name = RESOURCES[name].partition(":")
    resource_class: Type[AnyResource] = getattr(
        importlib.import_module(f".{module}", __package__), class_name
    )
    return resource_class
