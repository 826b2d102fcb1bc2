import azure.functions as func

from nodesmith.api.app import current_app

blueprint = func.Blueprint()


@blueprint.route("wake/{cluster}", methods=["POST"], auth_level=func.AuthLevel.FUNCTION)
def wake(req: func.HttpRequest) -> func.HttpResponse:
    return func.HttpResponse(status_code=current_app().on_wake(req.route_params["cluster"]).value)
