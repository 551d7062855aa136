"""The short way from a request's bytes to a reply's, which every route that answers now shares."""

import asyncio
from collections.abc import Callable

from starlette.types import ASGIApp, Receive, Scope, Send

from service.models.cache import Loaded
from service.settings import Settings
from service.web.bodies import read_body

Headers = list[tuple[bytes, bytes]]
#: Takes the model, the body, the scope and the settings; gives the reply's body and its headers.
Answerer = Callable[[Loaded, bytes, Scope, Settings], tuple[bytes, Headers]]

JSON_HEADERS: Headers = [(b"content-type", b"application/json")]
#: Work that is expected to take longer goes to a thread, and leaves the event loop free.
_INLINE_SECONDS = 0.002


def _is_quick(model: Loaded, body: bytes, scope: Scope) -> bool:
    small = len(body) * model.seconds_per_byte < _INLINE_SECONDS and not scope["query_string"]
    return small and body[:1] == b"{" and b'"explain"' not in body and b'"n_best"' not in body


def answering(answer: Answerer) -> ASGIApp:
    """A gateway shortcut, for a path with a `{ref}` and perhaps a `{version}`."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        state, path = scope["app"].state, scope["path_params"]
        settings = state["settings"]
        body = await read_body(scope, receive, settings.max_request_bytes)
        ref = f"{path['ref']}@{path['version']}" if "version" in path else path["ref"]
        model = await state["models"].get(ref)
        if _is_quick(model, body, scope):
            reply, headers = answer(model, body, scope, settings)
        else:
            reply, headers = await asyncio.to_thread(answer, model, body, scope, settings)
        headers = [*headers, (b"content-length", b"%d" % len(reply))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": reply})

    return app
