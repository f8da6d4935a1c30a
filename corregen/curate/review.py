"""`corregen review`: serve a folder's report over all its rows, until the user stops it."""

import gc
import logging
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from werkzeug.serving import make_server

from corregen.curate.calls import library_call
from corregen.curate.folder.output_folder import check_writable
from corregen.curate.reviewing.server import Review
from corregen.errors import Argument, InputError

_LOOPBACK = "127.0.0.1"


def review(folder: Path, port: int, opens_browser: bool, show: Callable[[str], None]) -> None:
    """A `port` of 0 takes any that is free. `show` is given the address, and any notes at the end."""
    check_writable(folder, "DIR")
    try:
        listening = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port} ({error.strerror})", advice=("choose another ", Argument("port"))
        ) from error
    with listening:
        with library_call():
            served = Review(folder)
        logging.getLogger("werkzeug").setLevel(logging.ERROR)  # each line of its log would hold the token
        server = make_server(_LOOPBACK, port, served.app, threaded=True, fd=listening.fileno())
        address = f"http://{_LOOPBACK}:{listening.getsockname()[1]}/{served.token}/"
        show(address)
        if opens_browser:
            # A browser in the terminal does not return, and would wait for a server that has not started.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            # The browser starts meanwhile, and its first request waits in the socket's queue.
            served.prepare()
            # The collector would walk all that has been loaded, for a tenth of a second at every other decision.
            gc.freeze()
            server.serve_forever()
        with library_call():
            for note in served.close():
                show(note)
