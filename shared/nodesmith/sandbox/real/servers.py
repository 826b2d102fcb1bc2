"""The in-process servers: the ARM emulator, a managed identity endpoint and the app."""

import json
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from nodesmith.adapters.kube_access import AKS_SCOPE
from nodesmith.sandbox.arm.replies import ArmRefused, Reply
from nodesmith.sandbox.arm.routes import PRICES_PATH, Request, Routes
from nodesmith.sandbox.host import LocalHost, reply_of
from nodesmith.sandbox.real.certificates import Certificates
from nodesmith.sandbox.real.processes import LOOPBACK
from nodesmith.sandbox.tenant import AUDIENCE, KEYS_PATH, Tenant

EVENTS_PATH = "/api/events"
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
            is_text = reply.headers.get("Content-Type", "").startswith("text/")
            data = (
                b""
                if reply.body is None
                else (reply.body if is_text else json.dumps(reply.body)).encode()
            )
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


class Identity(NamedTuple):
    # Nobody stands for an owner.
    principal: str
    arm_token: str
    kubernetes_token: str


def arm_handler(routes: Routes, identities: Iterable[Identity]) -> Handler:
    principals = {f"Bearer {each.arm_token}": each.principal for each in identities}

    def handle(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        principal = principals.get(headers.get("authorization", ""))
        if principal is None and not url.startswith(PRICES_PATH):
            return ArmRefused(401, "InvalidAuthenticationToken", "The token is not valid.").reply
        sent: Any = json.loads(body) if body else None
        if url.startswith(EVENTS_PATH):
            routes.published.extend(sent or ())
            return Reply(200, None if sent else list(routes.published))
        return routes.handle(Request(method, url, sent, headers, principal or ""))

    return handle


def tenant_handler(tenant: Tenant) -> Handler:
    """Whoever comes to sign in is taken for an operator, and sent back to a loopback address."""

    def handle(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        query = dict(parse_qsl(urlsplit(url).query))
        if url == KEYS_PATH:
            return Reply(200, tenant.keys())
        if urlsplit(back := query.get("redirect_uri", "")).hostname != LOOPBACK:
            return Reply(400, {"error": "the redirect address is not registered"})
        token = tenant.token(aud=query.get("client_id"), nonce=query.get("nonce"))
        fields = {"id_token": token, "state": query.get("state", "")}
        inputs = (
            f'<input type="hidden" name="{k}" value="{escape(v)}">' for k, v in fields.items()
        )
        form = f'<form method="post" action="{escape(back)}">{"".join(inputs)}</form>'
        page = f"{form}<script>document.forms[0].submit()</script>"
        return Reply(200, page, {"Content-Type": "text/html"})

    return handle


def identity_handler(secret: str, identities: Mapping[str, Identity], tenant: Tenant) -> Handler:
    """Speaks the protocol by which Functions hands out tokens. `identities` is by client id."""

    def handle(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        query = dict(parse_qsl(urlsplit(url).query))
        identity, resource = identities.get(query.get("client_id", "")), query.get("resource", "")
        if headers.get("x-identity-header") != secret or identity is None:
            return Reply(401, {"statusCode": 401, "message": "There is no such identity."})
        is_for_aks = f"{resource}/.default" == AKS_SCOPE
        token = identity.kubernetes_token if is_for_aks else identity.arm_token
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


def app_handler(host: Callable[[], LocalHost]) -> Handler:
    def handle(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        whole_url = f"http://{headers.get('host', LOOPBACK)}{url}"
        return reply_of(host().http(method, whole_url, headers, body))

    return handle
