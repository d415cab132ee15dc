"""A browser's key. It lives in a cookie that scripts cannot read and that other sites cannot use."""

from collections.abc import Mapping

from fastapi import Request, Response
from starlette.requests import cookie_parser

from app.errors import Problem

_NAME = "plainfit_key"


def remember_key(request: Request, response: Response, url_prefix: str) -> None:
    if key := request.headers.get("authorization", "").partition(" ")[2].strip():
        # Behind a proxy, only the page's own address shows whether the browser uses TLS.
        secure = request.headers.get("origin", "").startswith("https:")
        value = key.encode("latin-1").hex()
        response.set_cookie(
            _NAME, value, path=url_prefix or "/", secure=secure, httponly=True, samesite="strict"
        )


def forget_key(response: Response, url_prefix: str) -> None:
    response.delete_cookie(_NAME, path=url_prefix or "/", httponly=True, samesite="strict")


def remembered_key(headers: Mapping[bytes, bytes]) -> bytes | None:
    value = cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(_NAME)
    if not value:
        return None
    if not _from_own_page(headers):
        detail = 'A sign-in counts only on this service\'s own pages. Send "Authorization: Bearer KEY".'
        raise Problem(403, "foreign_origin", detail)
    try:
        return bytes.fromhex(value)
    except ValueError:
        return None


def _from_own_page(headers: Mapping[bytes, bytes]) -> bool:
    """SameSite lets in other ports and sibling domains. Browsers send Origin with every write, and their
    own verdict in Sec-Fetch-Site, which still holds where a proxy has rewritten Host."""
    origin = headers.get(b"origin")
    if origin is None or headers.get(b"sec-fetch-site") == b"same-origin":
        return True
    return origin.partition(b"://")[2] == headers.get(b"host")
