"""Records the responses of the test clients of Django, Starlette, Werkzeug and httpx."""

from __future__ import annotations

import re
from functools import wraps

from ..imports import call_after_import
from .encoder import get_class_name, get_fields

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from .recorder import Recorder


def hook_clients(recorder: Recorder) -> None:
    def record_response(describe: Callable[[Any, Any], Any], receiver: object, result: object) -> None:
        try:
            description = recorder.is_recording and describe(receiver, result)
            if description:
                method, path, response = description
                # A segment with a digit is usually an id, which may differ between runs.
                recorder.record_response(
                    f"{method} {re.sub(r'(?<=/)(?!v[0-9]+/)[^/]*[0-9][^/]*', '*', path)}", response
                )
        except Exception:
            return  # This version of the client stores the request differently.

    def hook_method(module_name: str, class_name: str, name: str, describe: Callable[[Any, Any], Any]) -> None:
        def wrap_method(module: object) -> None:
            cls = getattr(module, class_name, None)
            method: Any = getattr(cls, name, None)
            if method is None:
                return

            def call_and_record(self: object, /, *args: Any, **options: Any) -> Any:
                result = method(self, *args, **options)
                record_response(describe, self, result)
                return result

            async def await_and_record(self: object, /, *args: Any, **options: Any) -> Any:
                result = await method(self, *args, **options)
                record_response(describe, self, result)
                return result

            setattr(cls, name, wraps(method)(await_and_record if class_name == "AsyncClient" else call_and_record))

        call_after_import(module_name, wrap_method)

    hook_method("django.test.client", "Client", "request", _describe_django_response)
    hook_method("django.test.client", "AsyncClient", "request", _describe_django_response)
    hook_method("starlette.testclient", "TestClient", "request", _describe_starlette_response)
    for package in ("httpx", "httpx2"):
        hook_method(package, "AsyncClient", "send", _describe_httpx_response)
    hook_method("werkzeug.test", "Client", "open", _describe_werkzeug_response)
    # The body is an iterator until the test reads it.
    hook_method(
        "werkzeug.test", "TestResponse", "get_data", lambda response, _: _describe_werkzeug_response(_, response)
    )


def _describe_django_response(_client: object, response: Any) -> object:
    request = response.request
    return request.get("REQUEST_METHOD") or request["method"], request.get("PATH_INFO") or request["path"], response


def _describe_starlette_response(_client: object, response: Any) -> object:
    request = response.request
    # Before Starlette 0.21, the client is a requests session.
    path = request.path_url.partition("?")[0] if type(request.url) is str else request.url.path
    return request.method, path, response


def _describe_httpx_response(client: object, response: Any) -> object:
    is_test_client = get_class_name(type(get_fields(client)["_transport"])) == "ASGITransport"
    return is_test_client and (response.request.method, response.request.url.path, response)


def _describe_werkzeug_response(_client: object, response: Any) -> object:
    return response.request.method, response.request.path, response
