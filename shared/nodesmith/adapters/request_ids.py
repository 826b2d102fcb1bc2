"""Marks our ARM requests, so that the events which they raise can be told from other people's."""

import uuid

_MARK = "40de5417-"


def new_request_id() -> str:
    return _MARK + str(uuid.uuid4())[len(_MARK) :]


def is_own_request(request_id: object) -> bool:
    return isinstance(request_id, str) and request_id.lower().startswith(_MARK)
