from typing import Any

import azure.functions as func

from functions.queues import CONNECTION, MAINTAIN, RECONCILE, WATCH
from nodesmith.api.app import current_app, current_settings

blueprint = func.Blueprint()


# The monitor would write to storage on every run, to make up for runs that need no making up.
@blueprint.timer_trigger(arg_name="timer", schedule=current_settings().schedule, use_monitor=False)
@blueprint.queue_output(arg_name="loops", queue_name=RECONCILE, connection=CONNECTION)
@blueprint.queue_output(arg_name="reviews", queue_name=MAINTAIN, connection=CONNECTION)
def tick(timer: func.TimerRequest, loops: func.Out[str], reviews: func.Out[str]) -> None:
    # The worker sends each of a list as a message, but refuses `list[str]` as an annotation.
    errands: Any = current_app().on_timer()
    if errands:
        loops.set(errands)
        reviews.set(errands)


@blueprint.queue_trigger(arg_name="message", queue_name=RECONCILE, connection=CONNECTION)
@blueprint.queue_output(arg_name="watches", queue_name=WATCH, connection=CONNECTION)
def reconcile(message: func.QueueMessage, watches: func.Out[str]) -> None:
    if errand := current_app().on_reconcile(message.get_body()):
        watches.set(errand)


# A function of its own, so that a watch which lasts minutes holds up no tick.
@blueprint.queue_trigger(arg_name="message", queue_name=WATCH, connection=CONNECTION)
def watch_launches(message: func.QueueMessage) -> None:
    current_app().on_watch(message.get_body())
