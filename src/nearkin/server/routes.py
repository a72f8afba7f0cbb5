"""What each address answers. No request names a file: a body is only ever rows or cells."""

import json
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from nearkin.display.messages import errors_for_caller, quoted
from nearkin.model import Model, as_json
from nearkin.runtime.threads import limit_threads
from nearkin.server.guard import SameSiteOnly
from nearkin.tables import Plan, Table, read_table
from nearkin.tables.names import name_key

MAX_REQUEST_BYTES = 10_000_000
# An explanation takes some tens of milliseconds, and lists every voter.
MAX_EXPLAINED_ROWS = 100
_NO_FRAMES = {"Content-Security-Policy": "frame-ancestors 'none'", "X-Content-Type-Options": "nosniff"}


def create_app(
    model: Model, host_names: Collection[str] = (), *, is_public: bool = False, page: bool = True
) -> Starlette:
    """The ASGI application. Without `page`, it has only the routes for programs, and starts at once."""
    answers: dict[str, Callable[[Any], Any]] = {
        "/predict": partial(_predict, model),
        "/explain": partial(_explain, model),
    }
    routes = []
    if page:
        from nearkin.server.live_page import LivePage

        live = LivePage(model)
        answers |= {"/row": live.row, "/search": live.search}
        routes.append(Route("/", lambda _: HTMLResponse(live.html, headers=_NO_FRAMES)))
    routes += [Route(path, _endpoint(answer, model.threads), methods=["POST"]) for path, answer in answers.items()]
    guard = Middleware(SameSiteOnly, names=host_names, is_public=is_public)
    return Starlette(routes=routes, middleware=[guard], exception_handlers={HTTPException: _refuse})


def _refuse(_: Request, error: Any) -> Response:
    return _json({"error": error.detail}, error.status_code)


def _json(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content, separators=(",", ":")), status, media_type="application/json")


def _endpoint(answer: Callable[[Any], Any], threads: int | None) -> Callable[[Request], Awaitable[Response]]:
    def respond(body: bytes) -> Response:
        try:
            question = json.loads(body)
            json.dumps(question, ensure_ascii=False, allow_nan=False).encode()  # NaN and half an emoji are not JSON
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, f"the body is not JSON: {error}") from None
        try:
            with limit_threads(threads), errors_for_caller():
                return _json(answer(question))
        except ValueError as error:
            raise HTTPException(422, str(error)) from None

    async def endpoint(request: Request) -> Response:
        body, too_large = bytearray(), HTTPException(413, f"a request may have at most {MAX_REQUEST_BYTES:,} bytes")
        if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            raise too_large
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_REQUEST_BYTES:
                    raise too_large
        except ClientDisconnect:
            raise HTTPException(400, "the body was cut short") from None
        return await run_in_threadpool(respond, bytes(body))

    return endpoint


def _table(model: Model, rows: Any) -> Table:
    """A program is told of a cell that cannot be read, since it would never see a note."""
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise ValueError('the body must be a list of rows, such as [{"column": 1}]')
    if nested := [name for row in rows for name, cell in row.items() if isinstance(cell, dict)]:
        raise ValueError(f"column {quoted(nested[0])} holds an object, not a value")
    _check_each_row(plan := model.state.plan, rows)
    return plan.with_cells(None, read_table(rows, plan))


def _check_each_row(plan: Plan, rows: list[dict[str, Any]]) -> None:
    """In a table, a misspelled name would pass for a gap beside a complete row, and `true` for a 1."""
    header = set(map(name_key, plan.header))
    compared = {name_key(column.name): column for column in plan.columns if not column.part_of}
    for names in {tuple(row) for row in rows}:
        keys = {name_key(name): name for name in names}
        if (lacking := compared.keys() - keys) and (unknown := keys.keys() - header):
            given, wanted = keys[min(unknown)], compared[min(lacking)].name
            raise ValueError(f"a row lacks {quoted(wanted)}, and the model has no column {quoted(given)}")
    for name in {name for row in rows for name, cell in row.items() if isinstance(cell, bool)}:
        column = compared.get(name_key(name))
        if column and column.written_as in ("number", "date") and not column.fractions:
            raise ValueError(f"column {quoted(name)} holds true or false, not a {column.written_as}")


def _predict(model: Model, rows: Any) -> Any:
    return [] if rows == [] else as_json(model.predict(_table(model, rows)).to_dicts())


def _explain(model: Model, rows: Any) -> Any:
    if isinstance(rows, list) and len(rows) > MAX_EXPLAINED_ROWS:
        raise HTTPException(413, f"/explain takes at most {MAX_EXPLAINED_ROWS} rows at a time")
    return [] if rows == [] else as_json(model.explain(_table(model, rows)))
