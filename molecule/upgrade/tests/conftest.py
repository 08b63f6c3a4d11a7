from build.tests.conftest import shop  # noqa: F401
