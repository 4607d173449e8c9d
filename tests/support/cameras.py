"""An HTTP camera on loopback, with the authentication schemes and faults of real cameras."""

import base64
import hashlib
import io
import secrets
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import parse_http_list, parse_keqv_list

from PIL import Image


def encode_test_image(width=64, image_format="JPEG", **options):
    """Return an encoded image that a test can identify by `width`."""
    file = io.BytesIO()
    Image.effect_mandelbrot((width, 48), (-2, -1, 1, 1), 50).convert("RGB").save(file, image_format, **options)
    return file.getvalue()


def make_response(body=b"", status=200, headers=None):
    def respond(request):
        request.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(body)

    return respond


def make_raw_response(prefix=b"", repeat=b"", delay_s=0.0):
    """Send `prefix` verbatim, then close the connection or send `repeat` indefinitely."""

    def respond(request):
        request.close_connection = True
        request.wfile.write(prefix)
        while repeat and not request.server.closing.wait(delay_s):
            request.wfile.write(repeat)

    return respond


def never_respond(request):
    request.close_connection = True
    request.rfile.read()


class HttpCamera(ThreadingHTTPServer):
    """Serves `responses` in order and then repeats the last. Assign to `responses` to change them.

    A response is a body, a status code, or a request handler such as `make_response(...)` or `never_respond`.
    With `credentials` it requires one of `schemes`: "Basic", or Digest with single-use nonces as "MD5" or "SHA-256".
    """

    request_queue_size = 1024

    def __init__(self, *responses, credentials=None, schemes=("MD5",), tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}/snapshot.jpg"
        self.responses, self.credentials, self.schemes = list(responses), credentials, schemes
        self.paths, self.authorizations, self.nonces = [], [], set()
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        camera = self.server
        camera.paths.append(self.path)
        if authorization := self.headers.get("Authorization", ""):
            camera.authorizations.append(authorization)
        if camera.credentials and not self._is_authorized(*authorization.partition(" ")[::2]):
            return self._send_challenge()
        response = camera.responses.pop(0) if len(camera.responses) > 1 else camera.responses[0]
        if not callable(response):
            response = make_response(status=response) if isinstance(response, int) else make_response(response)
        return response(self)

    def _send_challenge(self):
        nonce = secrets.token_hex(8)
        self.server.nonces.add(nonce)
        self.send_response(401)
        for scheme in self.server.schemes:
            digest = f'Digest realm="Login, please", qop="auth-int, auth", nonce="{nonce}", algorithm={scheme}'
            self.send_header("WWW-Authenticate", 'Basic realm="basic"' if scheme == "Basic" else digest)
        self.send_header("Content-Length", 6)
        self.end_headers()
        self.wfile.write(b"Log in")

    def _is_authorized(self, scheme, parameters):
        username, password = self.server.credentials
        if scheme != "Digest":
            return scheme in self.server.schemes and base64.b64decode(parameters).decode() == f"{username}:{password}"
        fields = parse_keqv_list(parse_http_list(parameters))
        if fields["nonce"] not in self.server.nonces or fields["algorithm"] not in self.server.schemes:
            return False
        self.server.nonces.remove(fields["nonce"])

        def hash_parts(*parts):
            return hashlib.new(fields["algorithm"].replace("-", ""), ":".join(parts).encode()).hexdigest()

        ha1 = hash_parts(username, "Login, please", password)
        nonce_fields = (fields[key] for key in ("nonce", "nc", "cnonce", "qop"))
        return fields["response"] == hash_parts(ha1, *nonce_fields, hash_parts("GET", self.path))
