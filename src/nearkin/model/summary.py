"""Only until report/ uses str(settings)."""

describe_settings = str
