from support.outcomes import _one_thread, datasets, outcome, specs  # noqa: F401
