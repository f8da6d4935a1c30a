"""A server that can be made to wait, and a forwarded port. Both are on the loopback address."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from werkzeug.serving import make_server


class Server:
    def __init__(self, app):
        self._app = app
        self._may_answer = threading.Event()
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.port = self._server.port

    def __enter__(self):
        self._may_answer.set()
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def _answer(self, request, respond):
        if request["REQUEST_METHOD"] == "POST":
            self._may_answer.wait()
        return self._app(request, respond)

    @contextmanager
    def stalled(self):
        """The page and its images load, but none of its questions is answered until the block ends."""
        self._may_answer.clear()
        try:
            yield
        finally:
            self._may_answer.set()


@contextmanager
def forwarded(port):
    """Yields another port that leads to that one, as `ssh -L` would make."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far_end:
                threading.Thread(target=_copy, args=[self.request, far_end], daemon=True).start()
                _copy(far_end, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        yield relay.server_address[1]
        relay.shutdown()


def _copy(source, target):
    with suppress(OSError):
        while chunk := source.recv(65536):
            target.sendall(chunk)
        target.shutdown(socket.SHUT_WR)
