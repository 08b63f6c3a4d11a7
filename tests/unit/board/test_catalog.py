import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.resources.catalog import (
    RESOURCES,
    get_resource_class,
)


@pytest.mark.parametrize("name", RESOURCES)
def test_catalog_lists_each_class_under_its_record_name(name):
    assert get_resource_class(name).name == name
