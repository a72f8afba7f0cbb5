"""nearkin serve"""

from typing import Annotated

import typer

from nearkin.cli.screen import note, working
from nearkin.cli.source import Change, Source, Toward, takes_source
from nearkin.model import warm_up


@takes_source
def serve(
    source: Source,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen: 0.0.0.0 for everywhere.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name that callers know it by, such as a proxy's.")
    ] = None,
    no_page: Annotated[
        bool, typer.Option("--no-page", metavar="", help="Serve programs only, and start sooner.")
    ] = False,
    toward: Toward = None,
    change: Change = None,
) -> None:
    """Serve the report's page live, where any row can be opened or changed, and answer programs too.

    POST /predict and /explain take a JSON list of rows.

    nearkin serve penguins.csv --label species
    nearkin serve penguins.nkin --host 0.0.0.0 --port 8000 --no-page
    """
    from nearkin.server import create_app
    from nearkin.server.guard import allowed_sites, is_loopback
    from nearkin.server.running import bound_socket, exit_on_sigterm, run

    other_names = allow_host or []
    is_public = not is_loopback(host)
    # A mistyped name and a port that is taken are reported before any work.
    allowed_sites(other_names)
    with exit_on_sigterm(), bound_socket(host, port) as listener:
        bracketed = f"[{host}]" if ":" in host else host
        url = f"http://{bracketed or '0.0.0.0'}:{listener.getsockname()[1]}/"
        model, table = (source.model(), None) if no_page else source.model_and_table()
        with working("Getting ready"):
            warm_up(model)
            names = [url, *other_names]
            app = create_app(
                model, names, is_public=is_public, page=not no_page, table=table, toward=toward, change=change
            )
        if is_public:
            note(f"Warning: anyone who can reach {host} can see training rows. There is no password.")
        run(app, listener, on_ready=lambda: note(f"Serving on {url} until Ctrl-C."))
