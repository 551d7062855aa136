"""Who may do what: keys, and the checks that keep other web sites from using a browser's access."""

import hmac
import ipaddress
import re
from functools import lru_cache
from urllib.parse import unquote

from starlette.requests import cookie_parser

from service.errors import Forbidden, Unauthorized
from service.settings import Settings

#: Holds the key for a browser, percent-encoded. It must be set HttpOnly and SameSite=Strict.
KEY_COOKIE = "tenfold_key"
LOGIN_PAGE = "/console/login"

_OPEN = re.compile(
    rf"/(healthz|readyz|openapi\.json|docs(/.*)?|console/static/.*|v2/health/\w+)|{LOGIN_PAGE}"
)
_PREDICTS = re.compile(r"/v1/models/[^/]+/(predict|tag-sequence)|/v2/models/.+/infer")
_DESCRIBES_V2 = re.compile(r"/v2(/models/.+)?/?")
_READS = ("GET", "HEAD", "OPTIONS")


def needs_no_key(path: str) -> bool:
    return _OPEN.fullmatch(path) is not None


def is_loopback(host: str) -> bool:
    """Whether a name or address, with no port, can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost" or host.lower().endswith(".localhost")


@lru_cache(maxsize=64)
def _is_local_host_header(value: bytes) -> bool:
    return is_loopback(re.sub(r":\d*$", "", value.decode("latin-1")).strip("[]"))


class Access:
    def __init__(self, settings: Settings) -> None:
        self._api_key, self._predict_key = (
            key.get_secret_value().encode() if key else None
            for key in (settings.api_key, settings.predict_key)
        )

    def check(self, method: str, path: str, headers: dict[bytes, bytes]) -> None:
        """Raise `Unauthorized` or `Forbidden` unless the request may go ahead."""
        if method not in _READS and _is_cross_site(headers):
            raise Forbidden("A page from another site may not send this request.")
        if self._api_key is None:
            # A site can point its own name at 127.0.0.1, and would then be of the same origin.
            if not _is_local_host_header(headers.get(b"host", b"localhost")):
                raise Forbidden(
                    "Without a key, the service answers only to localhost. "
                    "Set TENFOLD_API_KEY to reach it under another name."
                )
            return
        key = _presented_key(headers)
        if hmac.compare_digest(key, self._api_key):
            return
        if self._predict_key and hmac.compare_digest(key, self._predict_key):
            allowed = _DESCRIBES_V2 if method in _READS else _PREDICTS
            if not (allowed.fullmatch(path) or needs_no_key(path)):
                raise Forbidden("This key can only predict and tag; send the API key instead.")
        elif not needs_no_key(path):
            cause = "The key is wrong" if key else "This route needs a key"
            raise Unauthorized(f"{cause}. Send it as 'Authorization: Bearer KEY'.")


def _presented_key(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer":
        return key.strip()
    cookies = cookie_parser(headers.get(b"cookie", b"").decode("latin-1"))
    return unquote(cookies.get(KEY_COOKIE, "")).encode()


def _is_cross_site(headers: dict[bytes, bytes]) -> bool:
    """Browsers say where a request comes from; other clients send neither header."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != headers.get(b"host")
