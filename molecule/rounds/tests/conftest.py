from build.tests.conftest import harness  # noqa: F401
