import pytest
from hypothesis import HealthCheck, settings

# Seeded, so a failure repeats; with no deadline, since a first call may compile kernels.
settings.register_profile(
    "nearkin", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("nearkin")


@pytest.fixture(autouse=True)
def as_in_a_new_process(monkeypatch):
    """Whether "auto" takes the kernels depends on the searches before it, which must not be other tests'."""
    monkeypatch.setattr("nearkin.search.costs._spent_without_kernels", 0.0)
