"""Symbol servers on loopback that behave well or badly."""

import contextlib
import http.server
import socket
import threading
from dataclasses import dataclass, field


@dataclass
class SymbolServer:
    """Serves `files`, by path, in a manner:

    plain     at once
    held      once `release` is set
    trickles  all but the end at a fair rate, which goes on until `release` is set
    silent    accepts, and says nothing
    stalls    sends half of the body
    drips     sends ten bytes a second
    moved     redirects to a plain copy
    """

    manner: str
    files: dict
    url: str = ""
    requests: list = field(default_factory=list)
    headers: list = field(default_factory=list)
    release: threading.Event = field(default_factory=threading.Event)

    def respond(self, request):
        self.requests.append(request.path)
        self.headers.append(request.headers)
        body = self.files.get(request.path.removeprefix("/copy"))
        if self.manner in ("held", "silent"):
            self.release.wait()
        if self.manner == "moved" and not request.path.startswith("/copy"):
            request.send_response(302)
            request.send_header("Location", "/copy" + request.path)
            request.end_headers()
            request.wfile.write(b"It has moved.")
        elif body is None:
            request.send_error(404)
        else:
            self.send_body(request, body)

    def send_body(self, request, body):
        step = {"drips": 1, "trickles": 16384}.get(self.manner, 0)
        if self.manner == "trickles":
            body += bytes(32 << 20)
        request.send_response(200)
        request.send_header("Content-Length", str(len(body)))
        request.end_headers()
        sent = 0
        if self.manner == "stalls":
            sent = request.wfile.write(body[:len(body) // 2])
            self.release.wait()
        while step and not self.release.wait(0.1):
            sent += request.wfile.write(body[sent:sent + step])
        request.wfile.write(body[sent:])


@contextlib.contextmanager
def symbol_server(manner, files=None):
    state = SymbolServer(manner, files or {})

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(ConnectionError):
                state.respond(self)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield state
        finally:
            state.release.set()
            server.shutdown()


@contextlib.contextmanager
def deaf_server():
    """Gives the URL of a port whose backlog is full, so that a connection is never made."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server:
        with socket.create_connection(server.getsockname()):
            yield f"http://127.0.0.1:{server.getsockname()[1]}"
