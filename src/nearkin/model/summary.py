"""A model's settings in words."""

from nearkin.tuning import Settings


def describe_settings(settings: Settings) -> str:
    scaling = "no" if settings.scale == "none" else settings.scale
    return f"k = {settings.k}, {settings.metric} distance, {settings.weights} vote weights, {scaling} scaling"
