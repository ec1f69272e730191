from respcli.exam.baseline import describe_baseline  # noqa: F401
