"""The in-process servers: the ARM emulator, a managed identity endpoint and the app."""

import json
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from nodesmith.adapters.kube_access import AKS_SCOPE
from nodesmith.sandbox.arm.replies import ArmRefused, Reply
from nodesmith.sandbox.arm.routes import PRICES_PATH, Request, Routes
from nodesmith.sandbox.host import LocalHost, reply_of
from nodesmith.sandbox.real.certificates import Certificates
from nodesmith.sandbox.real.processes import LOOPBACK
from nodesmith.sandbox.tenant import AUDIENCE, KEYS_PATH, Tenant

_MAX_BODY_BYTES = 2**20

# Takes the method, the path with its query, the headers in lower case, and the body.
Handler = Callable[[str, str, Mapping[str, str], bytes], Reply]


@contextmanager
def serving(handle: Handler, tls: Certificates | None = None) -> Iterator[str]:
    """Yields the server's address."""

    class Connection(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def respond(self) -> None:
            length = self.headers.get("Content-Length", "0")
            if not length.isdecimal() or int(length) > _MAX_BODY_BYTES:
                self.send_error(413)
                return
            headers = {name.lower(): value for name, value in self.headers.items()}
            reply = handle(self.command, self.path, headers, self.rfile.read(int(length)))
            data = b"" if reply.body is None else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            standard = {"Content-Type": "application/json", "Content-Length": str(len(data))}
            for name, value in (standard | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = respond

        def handle(self) -> None:
            with suppress(OSError):  # A client that hangs up is no fault of the server's.
                super().handle()

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Connection) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.server, tls.key)
            server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()


def arm_handler(routes: Routes, token: str, tenant: Tenant) -> Handler:
    def handle(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        if url == KEYS_PATH:
            return Reply(200, tenant.keys())
        if headers.get("authorization") != f"Bearer {token}" and not url.startswith(PRICES_PATH):
            return ArmRefused(401, "InvalidAuthenticationToken", "The token is not valid.").reply
        return routes.handle(Request(method, url, json.loads(body) if body else None, headers))

    return handle


def identity_handler(secret: str, arm_token: str, kubernetes_token: str, tenant: Tenant) -> Handler:
    """Speaks the protocol by which App Service and Functions hand out managed identity tokens."""

    def handle(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        if headers.get("x-identity-header") != secret:
            return Reply(401, {"statusCode": 401, "message": "The identity header is wrong."})
        resource = dict(parse_qsl(urlsplit(url).query)).get("resource", "")
        token = kubernetes_token if f"{resource}/.default" == AKS_SCOPE else arm_token
        token = tenant.token() if resource == AUDIENCE else token
        expiry = str(int(time.time()) + 3600)
        return Reply(
            200,
            {
                "access_token": token,
                "expires_on": expiry,
                "resource": resource,
                "token_type": "Bearer",
            },
        )

    return handle


def app_handler(host: LocalHost) -> Handler:
    def handle(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        whole_url = f"http://{headers.get('host', LOOPBACK)}{url}"
        return reply_of(host.http(method, whole_url, headers, body))

    return handle
