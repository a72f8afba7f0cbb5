from hypothesis import HealthCheck, settings

# Seeded, so a failure repeats; with no deadline, since a first call may compile kernels.
settings.register_profile(
    "nearkin", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("nearkin")
