import pytest
from ansible import constants


@pytest.fixture(autouse=True)
def new_run(tmp_path_factory, monkeypatch):
    """Each test starts with empty run state. Calling this starts another run, whose state is empty again."""

    def start_run():
        run_directory = tmp_path_factory.mktemp("run")
        monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(run_directory))

    start_run()
    return start_run
