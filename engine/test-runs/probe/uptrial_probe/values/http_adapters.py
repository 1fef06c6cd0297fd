"""The adapters for HTTP requests and responses."""

from __future__ import annotations

import re

from .encoder import OPAQUE, get_fields

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .encoder import Encoder

MIN_REDIRECT_STATUS = 300
MIN_ERROR_STATUS = 400
# The markup that Werkzeug generates and changes between releases: an error page's doctype, and a whole redirect page.
WERKZEUG_MARKUP_PATTERN = (
    rb"(?i)\A<!doctype[^>]*>\n(?:<html lang=en>\n)?(?:"
    rb"(?=<title>\d{3} [^<]*</title>\n<h1>)|"
    rb"<title>Redirecting\.\.\.</title>\n<h1>Redirecting\.\.\.</h1>\n<p>[^<]*<a [^<]*</a>[^<]*click the link\.\s*\Z)"
)


def encode_request(encoder: Encoder, value: Any, _base: object) -> object:
    fields = get_fields(value)
    body = fields.get("_content", fields.get("body"))
    return encoder.encode_entries([("method", fields["method"]), ("url", fields["url"]), ("body", body)])


def encode_response(encoder: Encoder, value: Any, _base: object = None) -> object:
    """Includes the body only if it is already in memory, and the `Location` header only for a redirect."""
    fields = get_fields(value)
    status = fields.get("status_code", fields.get("_status_code"))
    if status is None:  # Django's subclasses define it as a class attribute.
        status = type.__getattribute__(type(value), "status_code")
    status = encoder.encode_value(status)  # Converts an `HTTPStatus` to an `int`.
    response = {"status": status}
    if type(status) is int and MIN_REDIRECT_STATUS <= status < MIN_ERROR_STATUS:
        response["location"] = _encode_location(encoder, fields)
    body = next((fields[name] for name in ("_content", "body", "_container", "response") if name in fields), None)
    if type(body) is list and all(type(chunk) is bytes for chunk in body):
        body = b"".join(body)
    if type(body) is bytes and type(status) is int and status >= MIN_REDIRECT_STATUS:
        body = re.sub(WERKZEUG_MARKUP_PATTERN, b"", body)
    response["body"] = encoder.encode_value(body) if type(body) is bytes else OPAQUE
    return response


def _encode_location(encoder: Encoder, fields: dict[str, Any]) -> object:
    """Resolves `Location` against the request URL and removes that URL's origin, as Werkzeug 2.1 made it relative."""
    from urllib.parse import urljoin  # Deferred, because it would slow the startup of every process.

    try:
        location = _get_location_header(encoder, fields)
        request_url = _get_request_url(encoder, fields)
        if type(location) is not str or type(request_url) is not str:
            return location
        url, root_url = urljoin(request_url, location), urljoin(request_url, "/")
    except (KeyError, ValueError):
        return OPAQUE  # This version of the library stores headers differently, or a URL is malformed.
    return url[len(root_url) - 1 :] if url.startswith(root_url) else url


def _get_location_header(encoder: Encoder, fields: dict[str, Any]) -> object:
    """Every library stores a header as a tuple that starts with its name and ends with its value."""
    # `raw_headers` is Starlette's, and `_headers` is Django's before 3.2.
    headers = fields.get("raw_headers", fields.get("_headers"))
    if headers is None:
        header_fields = get_fields(fields["headers"])
        headers = header_fields["_list" if "_list" in header_fields else "_store"]
    for header in list.__iter__(headers) if issubclass(type(headers), list) else dict.values(headers):
        if type(header[0]) in (str, bytes) and header[0].lower() in ("location", b"location"):
            return encoder.encode_value(header[-1])
    return None


def _get_request_url(encoder: Encoder, fields: dict[str, Any]) -> object:
    """The URL that a response of Werkzeug's test client, httpx or requests answers. None for any other response."""
    from urllib.parse import quote

    request_fields = get_fields(fields.get("request", fields.get("_request")))
    environ = request_fields.get("environ")
    if type(environ) is not dict:
        return encoder.encode_value(request_fields.get("url"))
    path = quote(environ["SCRIPT_NAME"] + environ["PATH_INFO"], safe="/:@!$&'()*+,;=", encoding="latin-1")
    return f"{environ['wsgi.url_scheme']}://{environ['HTTP_HOST']}{path}"
