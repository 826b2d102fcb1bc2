import azure.functions as func

from nodesmith.api.app import current_app, current_settings

blueprint = func.Blueprint()


# The monitor would write to storage on every run, to make up for runs that need no making up.
@blueprint.timer_trigger(arg_name="timer", schedule=current_settings().schedule, use_monitor=False)
def tick(timer: func.TimerRequest) -> None:
    current_app().on_timer()


# A function of its own, so that a watch which lasts minutes holds up no tick.
@blueprint.timer_trigger(arg_name="timer", schedule=current_settings().schedule, use_monitor=False)
def watch_launches(timer: func.TimerRequest) -> None:
    current_app().on_watch()
