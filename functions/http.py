"""Between the Functions SDK's HTTP types and the API's own."""

from urllib.parse import urlsplit

import azure.functions as func

from nodesmith.api.http.messages import Call, Reply

# No function key: it names nobody. Each call has to bring an Entra token, which the app checks.
BY_TOKEN = func.AuthLevel.ANONYMOUS


def http_call(req: func.HttpRequest, *path: str) -> Call:
    url, headers = urlsplit(req.url), {name.lower(): value for name, value in req.headers.items()}
    # The platform ends TLS in front of the app.
    scheme = url.scheme if url.hostname in ("127.0.0.1", "localhost") else "https"
    return Call(
        req.method, f"{scheme}://{url.netloc}/api", path, req.params, headers, req.get_body()
    )


def http_response(reply: Reply) -> func.HttpResponse:
    return func.HttpResponse(reply.body, status_code=reply.status, headers=reply.all_headers)
