from hypothesis import HealthCheck, Phase, settings

# Every rank must draw the same examples in the same order, so nothing may depend on chance, time or earlier runs.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("brief", settings.get_profile("seeded"), max_examples=6)
settings.load_profile("seeded")
