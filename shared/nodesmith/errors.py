"""Failures that are told to the user in one message, without a traceback."""


class NodesmithError(Exception):
    """Something could not be done; the message says what and why."""


class InputError(NodesmithError):
    """A file, flag or setting is wrong; the message names the cause and the place."""
