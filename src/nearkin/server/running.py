"""The server as a process: its socket, and how it stops."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import uvicorn
from starlette.types import ASGIApp

# Seconds that requests in flight get after SIGTERM. Kubernetes kills a process after 30.
_GRACE = 25


@contextmanager
def bound_socket(host: str, port: int) -> Iterator[socket.socket]:
    """A socket that has the port, and does not listen yet."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns off Nagle's algorithm, which would delay each answer, only where the protocol is named.
    with socket.socket(family, proto=socket.IPPROTO_TCP) as listener:
        # This lets a restarted server have its port back at once. On Windows it would let it share one that is in use.
        if sys.platform != "win32":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError as error:
            cause = (error.strerror or str(error)).rstrip(".")
            raise ValueError(f"cannot listen on {host}, port {port}: {cause}. See --host and --port.") from None
        yield listener


def exit_on_sigterm() -> AbstractContextManager[None]:
    """For start-up, when there is nothing to finish. A container's first process ignores a signal that has no handler.

    It raises no SystemExit, which would be lost if the signal came during one of the compiler's callbacks.
    """
    return _on_sigterm(lambda: os._exit(0))


def run(app: ASGIApp, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Serve until Ctrl-C, which stops at once, or SIGTERM, which lets the requests in flight finish."""
    config = uvicorn.Config(app, log_level="critical", lifespan="off", ws="none", timeout_graceful_shutdown=_GRACE)
    server = uvicorn.Server(config)
    # Its own handlers would wait after Ctrl-C too, and raise the signal again at the end.
    server.capture_signals = nullcontext  # type: ignore[assignment,method-assign]

    def finish() -> None:
        server.should_exit = True

    with _on_sigterm(finish):
        listener.listen()
        on_ready()
        server.run([listener])


@contextmanager
def _on_sigterm(action: Callable[[], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # only that one may set a handler
        yield
        return
    earlier = signal.signal(signal.SIGTERM, lambda *_: action())
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
