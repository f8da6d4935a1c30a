"""The web server: who may ask, and which address answers what."""

import io
import secrets
import threading
from pathlib import Path
from urllib.parse import urlsplit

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
_OWN_NAMES = ("127.0.0.1", "localhost", "::1")
_SHOWN_BY_BROWSERS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP")
_LONGEST_SIDE, _LARGEST_REQUEST = 1280, 200_000_000
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Review:
    """Every address starts with the token. A cookie would go to every other server on the same host too."""

    def __init__(self, folder: Path) -> None:
        self.token, self._session, self._lock = secrets.token_urlsafe(24), ReviewSession(folder), threading.Lock()
        self.app = Flask(__name__, static_folder=None)
        self.app.config["MAX_CONTENT_LENGTH"] = _LARGEST_REQUEST
        self.app.before_request(self._check_sender)
        self.app.after_request(_with_headers)
        for kind in (HTTPException, InputError, ExtractionError, OSError):
            self.app.register_error_handler(kind, _refusal)
        self.app.get(f"/{self.token}/")(self._page)
        self.app.post(f"/{self.token}/api/<question>")(self._answer)
        self.app.get(f"/{self.token}/picture/<int:row>")(self._picture)
        self.app.get(f"/{self.token}/original/<int:row>")(self._original)

    def close(self) -> list[str]:
        with self._lock:
            return self._session.close()

    def _check_sender(self) -> None:
        """Any port will do, since a tunnel may change it."""
        is_own_host = urlsplit(f"//{request.host}").hostname in _OWN_NAMES
        is_own_page = request.origin in (None, f"http://{request.host}")
        if not (
            is_own_host
            and is_own_page
            and secrets.compare_digest(request.path.split("/")[1].encode(), self.token.encode())
        ):
            abort(403, "Open the address that corregen review printed.")

    def _current(self) -> ReviewSession:
        if self._session.version != version_of(self._session.folder):
            self._session = ReviewSession(self._session.folder)
        return self._session

    def _page(self) -> str:
        with self._lock:
            return self._current().page

    def _answer(self, question: str) -> Response:
        if not isinstance(asked := request.get_json(), dict) or question not in (*_QUESTIONS, "learn"):
            abort(400)
        with self._lock, library_call():
            if asked.pop("version", None) != (session := self._current()).version:
                abort(409, "The results have changed, so that was not done. The page is loading again.")
            if question == "learn":
                return jsonify(said=learn(session.folder).replace("\n", " "), version=self._current().version)
            try:
                return jsonify(getattr(session, question)(**asked))
            except StaleStepError as error:
                abort(410, str(error))
            except InputError:
                raise
            except (AttributeError, LookupError, TypeError, ValueError):
                abort(400)

    def _picture(self, row: int) -> Response:
        side = max(1, min(request.args.get("side", 256, int), _LONGEST_SIDE))
        image = read_image(io.BytesIO(self._bytes_of(row)), side)
        image.thumbnail((side, side))
        return _encoded(image, "JPEG")

    def _original(self, row: int) -> Response:
        """Whatever is not a picture is refused, so a path in the input cannot make this serve another file."""
        image = read_image(io.BytesIO(content := self._bytes_of(row)))
        with Image.open(io.BytesIO(content)) as file:
            kind = file.format
        return Response(content, mimetype=Image.MIME[kind]) if kind in _SHOWN_BY_BROWSERS else _encoded(image, "PNG")

    def _bytes_of(self, row: int) -> bytes:
        rows = self._session.findings.rows
        if row >= len(rows) or rows.table["cluster"].isna()[row] or (picture := rows.picture(row)) is None:
            abort(404)
        return picture.read_bytes()


def _encoded(image: Image.Image, kind: str) -> Response:
    image.save(file := io.BytesIO(), kind, quality=88)
    return Response(file.getvalue(), mimetype=f"image/{kind.lower()}")


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers["Cache-Control"] = (
        "private, max-age=3600" if request.endpoint == "_picture" and response.status_code == 200 else "no-store"
    )
    return response


def _refusal(error: Exception) -> tuple[Response, int]:
    if isinstance(error, HTTPException):
        return jsonify(error=error.description), error.code or 400
    return jsonify(error=str(error)), 422 if request.method == "POST" else 404
