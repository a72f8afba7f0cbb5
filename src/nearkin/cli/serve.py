"""nearkin serve"""

import socket
from contextlib import nullcontext
from typing import Annotated

import typer

from nearkin.cli.screen import note, working
from nearkin.cli.source import Source, takes_source
from nearkin.model import warm_up


@takes_source
def serve(
    source: Source,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen: 0.0.0.0 for everywhere.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name that callers know it by.")
    ] = None,
    no_page: Annotated[
        bool, typer.Option("--no-page", metavar="", help="Serve programs only, and start sooner.")
    ] = False,
) -> None:
    """Serve the report's page live, where any row can be opened or changed, and answer programs too.

    POST /predict and /explain take a JSON list of rows.

    nearkin serve penguins.csv --label species
    nearkin serve penguins.nkin --host 0.0.0.0 --port 8000 --no-page
    """
    import uvicorn

    from nearkin.server import create_app
    from nearkin.server.guard import is_loopback

    # The port is claimed first, so that a taken one is reported before any work.
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP) as listener:
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((host, port))
        except OSError as error:
            raise ValueError(
                f"cannot listen on {host}, port {port}: {error.strerror}. See --host and --port."
            ) from None
        model = source.model()
        with working("Getting ready"):
            warm_up(model)
            app = create_app(model, [host, *(allow_host or ())], is_public=not is_loopback(host), page=not no_page)
        server = uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan="off", ws="none"))
        # Its own handling of Ctrl-C would wait for every request.
        server.capture_signals = nullcontext  # type: ignore[assignment,method-assign]
        listener.listen()
        if not is_loopback(host):
            note(f"Warning: anyone who can reach {host} can see training rows. There is no password.")
        note(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/ until Ctrl-C.")
        server.run([listener])
