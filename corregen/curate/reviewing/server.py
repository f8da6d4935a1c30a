"""The web server: who may ask, and which address answers what."""

import io
import secrets
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
from flask import Flask, Response, abort, jsonify, request
from PIL import Image
from werkzeug.exceptions import HTTPException

from corregen.curate.calls import library_call
from corregen.curate.learn import learn
from corregen.curate.reviewing.ledger import StaleStepError
from corregen.curate.reviewing.session import ReviewSession, version_of
from corregen.errors import InputError
from extractors.errors import ExtractionError
from extractors.images import read_image

_QUESTIONS = ("find", "state", "columns", "change", "revert", "audit")
_LOCAL_NAMES = ("127.0.0.1", "localhost", "::1")
_SHOWN_BY_BROWSERS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP")
_LONGEST_SIDE = 1280
_LARGEST_REQUEST = 200_000_000
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Review:
    """Every address starts with the token. A cookie would go to every other server on the same host too."""

    def __init__(self, folder: Path) -> None:
        self.token = secrets.token_urlsafe(24)
        self._session = ReviewSession(folder)
        self._lock = threading.Lock()
        self.app = Flask(__name__, static_folder=None)
        self.app.config["MAX_CONTENT_LENGTH"] = _LARGEST_REQUEST
        self.app.before_request(self._check_sender)
        self.app.after_request(_with_headers)
        for kind in (HTTPException, InputError, ExtractionError, OSError):
            self.app.register_error_handler(kind, _refusal)
        self.app.get(f"/{self.token}/")(self._page)
        self.app.post(f"/{self.token}/api/<question>")(self._answer)
        self.app.get(f"/{self.token}/thumbnail/<int:row>")(self._thumbnail)
        self.app.get(f"/{self.token}/original/<int:row>")(self._original)

    def prepare(self) -> None:
        """Do the slow work for the first screen and the first decision."""
        with self._lock, library_call():
            session = self._current()
            _ = session.page
            session.ledger.prepare()

    def close(self) -> list[str]:
        with self._lock:
            return self._session.close()

    def _check_sender(self) -> None:
        """Any port will do, since a tunnel may change it."""
        is_local = urlsplit(f"//{request.host}").hostname in _LOCAL_NAMES
        is_same_origin = request.origin in (None, f"http://{request.host}")
        has_token = secrets.compare_digest(request.path.split("/")[1].encode(), self.token.encode())
        if not (is_local and is_same_origin and has_token):
            abort(403, "Open the address that corregen review printed.")

    def _current(self) -> ReviewSession:
        if self._session.version != version_of(self._session.folder):
            self._session = ReviewSession(self._session.folder)
        return self._session

    def _page(self) -> str:
        with self._lock, library_call():
            return self._current().page

    def _answer(self, question: str) -> Response:
        asked = request.get_json()
        if not isinstance(asked, dict) or question not in (*_QUESTIONS, "learn"):
            abort(400)
        with self._lock, library_call():
            session = self._current()
            if asked.pop("version", None) != session.version:
                abort(409, "The results have changed, so that was not done. The page is loading again.")
            if question == "learn":
                said = learn(session.folder).replace("\n", " ")
                return jsonify(said=said, version=self._current().version)
            try:
                return jsonify(getattr(session, question)(**asked))
            except StaleStepError as error:
                abort(410, str(error))
            except InputError:
                raise
            except (AttributeError, LookupError, TypeError, ValueError):
                abort(400)

    def _thumbnail(self, row: int) -> Response:
        side = max(1, min(request.args.get("side", 256, int), _LONGEST_SIDE))
        image = read_image(io.BytesIO(self._bytes_of(row)), side)
        image.thumbnail((side, side))
        return _encoded(image, "JPEG")

    def _original(self, row: int) -> Response:
        """Whatever is not an image is refused, so a path in the input cannot make this serve another file."""
        content = self._bytes_of(row)
        image = read_image(io.BytesIO(content))
        with Image.open(io.BytesIO(content)) as file:
            kind = file.format
        return Response(content, mimetype=Image.MIME[kind]) if kind in _SHOWN_BY_BROWSERS else _encoded(image, "PNG")

    def _bytes_of(self, row: int) -> bytes:
        rows = self._session.findings.rows
        is_read = row < len(rows) and pd.notna(rows.table.at[row, "cluster"])
        image = rows.image_file(row) if is_read else None
        if image is None:
            abort(404)
        return image.read_bytes()


def _encoded(image: Image.Image, kind: str) -> Response:
    file = io.BytesIO()
    image.save(file, kind, quality=88)
    return Response(file.getvalue(), mimetype=f"image/{kind.lower()}")


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    is_thumbnail = request.endpoint == "_thumbnail" and response.status_code == 200
    response.headers["Cache-Control"] = "private, max-age=3600" if is_thumbnail else "no-store"
    return response


def _refusal(error: Exception) -> tuple[Response, int]:
    if isinstance(error, HTTPException):
        return jsonify(error=error.description), error.code or 400
    return jsonify(error=str(error)), 422 if request.method == "POST" else 404
