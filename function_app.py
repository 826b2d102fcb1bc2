"""The entry point that Azure Functions loads."""

import azure.functions as func

from functions import events, maintenance, migrations, reading, timer, wake

app = func.FunctionApp(http_auth_level=func.AuthLevel.FUNCTION)
for module in (timer, events, wake, maintenance, migrations, reading):
    app.register_blueprint(module.blueprint)
