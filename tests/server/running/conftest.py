from tests.collect.conftest import publishers, web  # noqa: F401
from tests.flows.conftest import site  # noqa: F401
