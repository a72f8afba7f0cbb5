"""How long work says how far it has come. The command draws a bar, and a program gets the logger "nearkin"."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeAlias

Listener: TypeAlias = Callable[[str, float], None]
"""Is given what is being done, and the share of it that is done. It may be called from any thread."""


def _log(activity: str, share: float) -> None:
    logging.getLogger("nearkin").info("%s: %.0f%%", activity, 100 * share)


PROGRESS: ContextVar[Listener] = ContextVar("progress", default=_log)
