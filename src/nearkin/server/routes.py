"""What each address answers. No request names a file: a body is only ever rows or cells."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Collection, Iterator
from functools import partial
from typing import Any

import numpy as np
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from nearkin.display.messages import errors_for_caller
from nearkin.model import Model, Question, as_json
from nearkin.runtime.threads import limit_threads
from nearkin.server.guard import SameSiteOnly, allowed_sites
from nearkin.server.posted_rows import RowReader
from nearkin.tables.table import Columns

MAX_REQUEST_BYTES = 10_000_000
# An explanation takes some tens of milliseconds, and lists every voter.
MAX_EXPLAINED_ROWS = 100
# Threads for each kind of work. They share one interpreter, so more that explain would mostly slow the predictions.
_PREDICTING_THREADS = 16
_EXPLAINING_THREADS = 1
# How long one caller's explanations may hold up the others. Shorter turns would lose the gain of explaining in batches.
_TURN_SECONDS = 0.1
_PAGE_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # The next server at this address may have another table.
    "Cache-Control": "no-store",
}


def create_app(
    model: Model,
    host_names: Collection[str] = (),
    *,
    is_public: bool = False,
    page: bool = True,
    table: Any = None,
    toward: Any = None,
    change: Columns = None,
) -> Starlette:
    """The ASGI application. Without `page`, it has only the routes for programs, and starts at once.

    `table`, `toward` and `change` are as for `nearkin.report.render`. The last two hold for programs too.
    """
    with errors_for_caller():
        question = Question.of(model.state, toward=toward, change=change)
    answers = _Answers(model, toward, question.change)
    endpoints: dict[str, Callable[[Request], Awaitable[Response]]] = {
        "/predict": answers.predict,
        "/explain": answers.explain,
    }
    routes = []
    if page:
        from nearkin.server.live_page import LivePage

        live = LivePage(model, table, toward, question.change)
        endpoints["/row"] = partial(answers.explaining.respond, live.row)
        routes.append(Route("/", lambda _: HTMLResponse(live.html, headers=_PAGE_HEADERS)))
    routes += [Route(path, endpoint, methods=["POST"]) for path, endpoint in endpoints.items()]
    guard = Middleware(SameSiteOnly, sites=allowed_sites(host_names), is_public=is_public)
    return Starlette(routes=routes, middleware=[guard], exception_handlers={HTTPException: _refuse})


class _Queue:
    """Runs work on a few threads, first come first served. It skips the work of a caller who has left."""

    def __init__(self, size: int, search_threads: int | None) -> None:
        self._free_threads = asyncio.Semaphore(size)
        self._search_threads = search_threads

    async def respond(self, answer: Callable[[Any], Any], request: Request) -> Response:
        """Give the request's JSON to `answer`, and return its result as JSON."""
        body = await _read_body(request)
        return await self.run(request, lambda: _json_response(answer(_parse_json(body))))

    async def run(self, request: Request, work: Callable[[], Any]) -> Any:
        """The result of `work`. The request's body must have been read."""
        async with self._free_threads:
            if await request.is_disconnected():
                raise HTTPException(400, "the caller has left")
            return await run_in_threadpool(self._call, work)

    def _call(self, work: Callable[[], Any]) -> Any:
        try:
            with limit_threads(self._search_threads), errors_for_caller():
                return work()
        except ValueError as error:
            raise HTTPException(422, str(error)) from None


class _Answers:
    """The routes for programs. Each has a queue of its own, so that no prediction waits for an explanation."""

    def __init__(self, model: Model, toward: Any, change: Columns) -> None:
        self._model = model
        self._toward = toward
        self._change = change
        self._reader = RowReader(model.state)
        self.predicting = _Queue(_PREDICTING_THREADS, model.threads)
        self.explaining = _Queue(_EXPLAINING_THREADS, model.threads)

    async def predict(self, request: Request) -> Response:
        return await self.predicting.respond(self._predictions, request)

    async def explain(self, request: Request) -> Response:
        """The work is queued a turn at a time, so that a caller who leaves costs one turn at most."""
        turns = self._explain_in_turns(await _read_body(request))
        response = None
        while response is None:
            response = await self.explaining.run(request, partial(next, turns))
        return response

    def _predictions(self, rows: Any) -> Any:
        if rows == []:
            return []
        return as_json(self._model.predict(self._reader.read(rows), toward=self._toward).to_dicts())

    def _explain_in_turns(self, body: bytes) -> Iterator[Response | None]:
        """Yields None between batches of rows, and the response after the last."""
        rows = _parse_json(body)
        if isinstance(rows, list) and len(rows) > MAX_EXPLAINED_ROWS:
            raise HTTPException(413, f"/explain takes at most {MAX_EXPLAINED_ROWS} rows at a time")
        explanations: list[Any] = []
        if rows != []:
            table = self._reader.read(rows)
            batch_size = 1  # until it is known how long a row takes
            while len(explanations) < len(table):
                if explanations:
                    yield None
                started = time.perf_counter()
                waiting = np.arange(len(explanations), len(table))
                batch = table if len(table) == 1 else table.take(waiting[:batch_size])
                explanations += as_json(self._model.explain(batch, toward=self._toward, change=self._change))
                seconds_per_row = (time.perf_counter() - started) / len(batch)
                batch_size = max(1, int(_TURN_SECONDS / seconds_per_row))
        yield _json_response(explanations)


async def _read_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"a request may have at most {MAX_REQUEST_BYTES:,} bytes")
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    return bytes(body)


def _parse_json(body: bytes) -> Any:
    try:
        content = json.loads(body)
        # Python reads NaN and half of a surrogate pair, which are not JSON. It refuses to write them.
        json.dumps(content, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None
    return content


def _json_response(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content, separators=(",", ":")), status, media_type="application/json")


async def _refuse(_: Request, error: Any) -> Response:
    return _json_response({"error": error.detail}, error.status_code)
