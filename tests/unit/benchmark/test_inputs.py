import re

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.benchmark.inputs import (
    parse_shapes,
    resolve_inputs,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.benchmark.model import Model


def test_remedy_for_dynamic_shapes_resolves_every_input_at_once():
    shapes = {"ids": [-1, -1], "image": [-1, 3], "mask": [-1, -1, 4]}
    model = Model("net", [{"name": name, "dtype": "int64", "shape": shapes[name]} for name in shapes], {})
    with pytest.raises(ProvisioningError, match=r"ids \(\?x\?\), mask \(\?x\?x4\)") as raised:
        resolve_inputs(model, {})
    example = re.search(r"like (.*)\.", raised.value.remedy)[1]
    resolved = resolve_inputs(model, parse_shapes(example))
    assert [spec["shape"] for spec in resolved] == [[1, 1], [1, 3], [1, 1, 4]]
