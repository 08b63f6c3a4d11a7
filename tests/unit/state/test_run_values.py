import multiprocessing

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.board.connection import UnreachableError
from ansible_collections.edgelab.boards.plugins.plugin_utils.core.errors import (
    MissingSoftwareError,
    ProvisioningErrorGroup,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.state.run import compute_once_per_run


def raise_in_another_process(error):
    def raise_error():
        raise error

    # Ansible forks its workers in the same way.
    process = multiprocessing.get_context("fork").Process(
        target=compute_once_per_run, args=["key", raise_error]
    )
    process.start()
    process.join()


def test_an_error_keeps_its_class_and_details_across_processes():
    raise_in_another_process(UnreachableError("Lost.", "Reconnect.", log="tail"))
    with pytest.raises(UnreachableError, match=r"Lost\. Reconnect") as raised:
        compute_once_per_run("key", pytest.fail)
    assert raised.value.details == {"log": "tail"}


def test_a_group_keeps_the_classes_of_its_errors():
    raise_in_another_process(
        ProvisioningErrorGroup([MissingSoftwareError("No CUDA."), UnreachableError("Lost.")])
    )
    with pytest.raises(ProvisioningErrorGroup) as raised:
        compute_once_per_run("key", pytest.fail)
    assert [type(error) for error in raised.value.errors] == [MissingSoftwareError, UnreachableError]


def test_none_is_computed_only_once():
    assert compute_once_per_run("key", lambda: None) is None
    assert compute_once_per_run("key", pytest.fail) is None
