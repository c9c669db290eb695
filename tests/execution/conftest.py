from tests.support.execution_fixtures import docker, in_docker, results, sandbox  # noqa: F401
