import azure.functions as func

from functions.http import BY_TOKEN, http_call, http_response
from nodesmith.api.app import current_app

blueprint = func.Blueprint()


@blueprint.route("report", methods=["GET", "POST"], auth_level=BY_TOKEN)
def report(req: func.HttpRequest) -> func.HttpResponse:
    return _answer(req, "report")


@blueprint.route("metrics", methods=["GET"], auth_level=BY_TOKEN)
def metrics(req: func.HttpRequest) -> func.HttpResponse:
    return _answer(req, "metrics")


@blueprint.route("openapi.json", methods=["GET"], auth_level=BY_TOKEN)
def openapi(req: func.HttpRequest) -> func.HttpResponse:
    return _answer(req, "openapi.json")


def _answer(req: func.HttpRequest, path: str) -> func.HttpResponse:
    return http_response(current_app().on_call(http_call(req, path))[0])
