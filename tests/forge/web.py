"""A server on loopback, and a relay that stands before a forge so that a scenario can break its requests."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def serve(answer):
    """`answer(method, path, headers, body)` gives a status, headers and bytes, or None to cut the connection."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            given = answer(self.command, self.path, self.headers, body)
            if given is None:
                return
            status, headers, content = given
            self.send_response(status)
            for name, value in {**headers, "content-length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PATCH = handle_any

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def ask(port, method, path, headers, body):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path, body or None, dict(headers))
        response = connection.getresponse()
        kept = {
            name: value for name, value in response.getheaders() if name.lower() not in ("content-length", "transfer-encoding")
        }
        return response.status, kept, response.read()
    finally:
        connection.close()


class Relay:
    """`rule(method, path, forward)` may answer by itself. `seen` has the method, path and status of each request."""

    def __init__(self, port):
        self.port, self.seen = port, []
        self.mend()
        self.server = serve(self.answer)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def mend(self):
        self.rule = lambda method, path, forward: forward()

    def answer(self, method, path, headers, body):
        given = self.rule(method, path, lambda: ask(self.port, method, path, headers, body))
        self.seen.append((method, path, given and given[0]))
        return given
