"""The HTTP server of the review page. It listens on loopback, and every request needs its token.

Any page in the reviewer's browser can send requests to loopback. The token keeps those out, the
check of Host defeats DNS rebinding, and that of Origin stops a page that has learnt the token. The
token is in the URL, since a browser would send a cookie to every other port too.
"""

import os
import re
import secrets
import sys
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from threading import Lock
from typing import Any, BinaryIO
from urllib.parse import parse_qs

from pydantic import ValidationError
from pydantic_core import to_json

from robogate_ros.domain.errors import BadInput
from robogate_ros.report.review.page import build_review_page
from robogate_ros.report.review.source import LabelRequest, ReviewSource

LOOPBACK_ADDRESS = "127.0.0.1"
MAX_BODY_BYTES = 1 << 14
SOCKET_TIMEOUT_S = 60.0
_TRIAL_PATH = re.compile(r"/api/trials/([0-9]{1,12})")
_CLIP_PATH = re.compile(r"/clips/([0-9]{1,12})/([0-9]{1,3})")
_BYTE_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")


class ReviewServer(ThreadingHTTPServer):
    """Serves the page for one source. Call `serve_forever`.

    Args:
        source: The trials.
        port: The TCP port, or 0 for any free one.

    Attributes:
        source_lock: Held during each call to `source`.

    Raises:
        BadInput: The port is not available.
    """

    def __init__(self, source: ReviewSource, port: int = 0) -> None:
        self.source, self.source_lock, self.token = source, Lock(), secrets.token_urlsafe(24)
        try:
            super().__init__((LOOPBACK_ADDRESS, port), _RequestHandler)
        except OSError as error:
            raise BadInput(
                f"cannot listen on port {port}: {error.strerror}; choose another with --port"
            ) from None

    @property
    def url(self) -> str:
        """The page's address, with the token."""
        return f"http://{LOOPBACK_ADDRESS}:{self.server_port}/?token={self.token}"

    def server_bind(self) -> None:
        """Bind without the base class's reverse DNS lookup, which can take seconds."""
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Ignore a closed connection. A browser closes one whenever it seeks in a clip."""
        if not isinstance(sys.exc_info()[1], ConnectionError | TimeoutError):
            super().handle_error(request, client_address)


class _HttpError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class _RequestHandler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = SOCKET_TIMEOUT_S
    disable_nagle_algorithm = True

    def serve_request(self) -> None:
        path, _, query_text = self.path.partition("?")
        query = {name: values[-1] for name, values in parse_qs(query_text).items()}
        try:
            self._check_access(query.get("token", ""))
            if self.command == "POST":
                self._serve_label(path)
            elif path == "/":
                self._send_content(HTTPStatus.OK, "text/html", build_review_page().html)
            elif match := _CLIP_PATH.fullmatch(path):
                self._serve_clip(int(match[1]), int(match[2]))
            else:
                self._send_json(HTTPStatus.OK, self._query_source(path, query.get("revision")))
        except _HttpError as error:
            self._send_json(error.status, {"error": str(error)})
        except BadInput as error:
            status = HTTPStatus.CONFLICT if self.command == "POST" else HTTPStatus.NOT_FOUND
            self._send_json(status, {"error": str(error)})
        except (ConnectionError, TimeoutError):
            raise
        except OSError as error:
            self._send_json(HTTPStatus.SERVICE_UNAVAILABLE, {"error": str(error)})

    do_GET = do_HEAD = do_POST = serve_request

    def log_message(self, *_: object) -> None:
        """Log nothing, since each URL holds the token."""

    def _check_access(self, token: str) -> None:
        port, host = self.server.server_port, self.headers.get("Host", "")
        if host not in (f"{LOOPBACK_ADDRESS}:{port}", f"localhost:{port}"):
            message = f"expected the Host {LOOPBACK_ADDRESS}:{port}; forward that same port"
            raise _HttpError(HTTPStatus.FORBIDDEN, message)
        if self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise _HttpError(HTTPStatus.FORBIDDEN, f"expected the Origin http://{host}")
        if not secrets.compare_digest(token.encode(errors="replace"), self.server.token.encode()):
            message = "the token is missing or wrong: open the URL that `robogate review` printed"
            raise _HttpError(HTTPStatus.FORBIDDEN, message)

    def _query_source(self, path: str, known_revision: str | None) -> object:
        source = self.server.source
        with self.server.source_lock:
            revision = source.refresh_trials()
            if path == "/api/overview":
                return source.get_overview()
            if path == "/api/trials":
                rows = None if str(revision) == known_revision else source.list_rows()
                return {"revision": revision, "rows": rows}
            if match := _TRIAL_PATH.fullmatch(path):
                return source.get_detail(int(match[1]))
        raise _HttpError(HTTPStatus.NOT_FOUND, "no such path")

    def _serve_label(self, path: str) -> None:
        if not (match := _TRIAL_PATH.fullmatch(path)):
            raise _HttpError(HTTPStatus.NOT_FOUND, "no such path")
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch("[0-9]{1,9}", length) or int(length) > MAX_BODY_BYTES:
            message = f"expected a Content-Length of at most {MAX_BODY_BYTES}, got {length[:20]!r}"
            raise _HttpError(HTTPStatus.BAD_REQUEST, message)
        try:
            request = LabelRequest.model_validate_json(self.rfile.read(int(length)))
        except ValidationError as error:
            first_error = error.errors()[0]
            message = ": ".join(map(str, (*first_error["loc"], first_error["msg"])))
            raise _HttpError(HTTPStatus.BAD_REQUEST, message) from None
        source, trial_id = self.server.source, int(match[1])
        with self.server.source_lock:
            question = source.store_label(trial_id, request)
            detail = source.get_detail(trial_id)
        self._send_json(HTTPStatus.OK, {"question": question, "detail": detail})

    def _serve_clip(self, trial_id: int, camera_index: int) -> None:
        with self.server.source_lock:
            paths = list(self.server.source.list_clips(trial_id).values())
        with _open_clip(paths[camera_index : camera_index + 1]) as file:
            size = os.fstat(file.fileno()).st_size
            byte_range = _parse_range(self.headers.get("Range", ""), size)
            status, headers = HTTPStatus.OK, {"Accept-Ranges": "bytes"}
            if byte_range is None:
                byte_range = range(size)
            elif byte_range:
                status = HTTPStatus.PARTIAL_CONTENT
                headers["Content-Range"] = f"bytes {byte_range[0]}-{byte_range[-1]}/{size}"
            else:
                status = HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
                headers["Content-Range"] = f"bytes */{size}"
            self._send_headers(status, "video/webm", len(byte_range), headers)
            if byte_range and self.command != "HEAD":
                self.connection.sendfile(file, byte_range[0], len(byte_range))

    def _send_json(self, status: HTTPStatus, value: object) -> None:
        self._send_content(status, "application/json", to_json(value, inf_nan_mode="null"))

    def _send_content(self, status: HTTPStatus, media_type: str, content: bytes) -> None:
        self._send_headers(status, f"{media_type}; charset=utf-8", len(content), {})
        if self.command != "HEAD":
            self.wfile.write(content)

    def _send_headers(
        self, status: HTTPStatus, media_type: str, byte_count: int, headers: dict[str, str]
    ) -> None:
        self.send_response(status)
        for name, value in {
            "Content-Type": media_type,
            "Content-Length": str(byte_count),
            "Cache-Control": "no-store",
            "Content-Security-Policy": build_review_page().security_policy,
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()


def _open_clip(paths: list[Path]) -> BinaryIO:
    """Open the only one of `paths`. The error has no path, which could name the policy.

    A campaign may come from someone else, so a symbolic link to another file is not followed.
    """
    with suppress(OSError):
        if paths and paths[0].is_file() and not paths[0].is_symlink():
            return paths[0].open("rb")
    raise _HttpError(HTTPStatus.NOT_FOUND, "no such clip")


def _parse_range(header: str, size: int) -> range | None:
    """Return the bytes that a Range `header` asks of `size` (RFC 9110, section 14.1.2).

    Returns:
        None to send the whole file, as for an invalid header or several ranges. An empty range if
        the request cannot be satisfied.
    """
    match = _BYTE_RANGE.fullmatch(header)
    if not match or not (match[1] or match[2]):
        return None
    if not match[1]:
        return range(max(size - int(match[2]), 0), size)
    return range(int(match[1]), min(int(match[2]) + 1, size) if match[2] else size)
