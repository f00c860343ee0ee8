"""An OAuth provider on loopback, which serves key sets over HTTP or HTTPS and can misbehave."""

import json
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt

HANGS = object()


def key_set(**keys):
    """Takes RSA keys by their ids."""
    public = {kid: jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) for kid, key in keys.items()}
    return {"keys": [{**jwk, "kid": kid} for kid, jwk in public.items()]}


def signed(key, kid, **claims):
    """A claim of None is left out."""
    now = int(time.time())
    claims = {"sub": "eve", "aud": "kafka", "iss": "us", "iat": now, "exp": now + 600, **claims}
    return jwt.encode({name: each for name, each in claims.items() if each is not None}, key, "RS256", {"kid": kid})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages[self.path]
        self.server.asked.append((self.path, page))
        if page is HANGS:
            self.server.closing.wait()
            return
        body = json.dumps(page).encode()
        with suppress(OSError):
            self.send_response(302 if isinstance(page, str) else page if isinstance(page, int) else 200)
            if isinstance(page, str):
                self.send_header("Location", page)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def provider(authority=None):
    """`pages` maps a path to a key set, a status, an address to redirect to, or HANGS. `asked` lists what it served."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if authority else 'http'}://127.0.0.1:{server.server_port}"
        server.pages, server.asked, server.closing = {}, [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
