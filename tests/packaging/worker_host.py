"""Plays the Functions host to Microsoft's Python worker. Runs on 3.13, in a process of its own.

Arguments: the app's folder, and a JSON list of [function, parameter, kind, payload] to invoke,
each with its other input bindings if it has any.
Prints the indexed bindings, and the outcome of each invocation.
"""

import asyncio
import json
import sys
from types import SimpleNamespace

import azure_functions_runtime as worker


class Message(SimpleNamespace):
    """The worker ships no protobuf classes, and needs little of them."""

    Success, Failure = "success", "failure"
    undefined, out, inout = 0, 1, 2

    def WhichOneof(self, _):
        return next(iter(vars(self)), None)


class Protos:
    def __getattr__(self, name):
        return Message


def request(**fields):
    return Message(request=Message(**fields), properties={"host": "127.0.0.1", "protos": Protos()})


def failure(response):
    return getattr(getattr(response.result, "exception", None), "message", None)


def sent(data):
    return json.loads(data.json) if hasattr(data, "json") else [data.string]


def trigger_of(function):
    bindings = map(json.loads, function.raw_bindings)
    return next(binding for binding in bindings if binding["type"].endswith("Trigger"))


async def invoke(function, parameter, kind, payload, others=None):
    if kind == "http":
        data = Message(http=Message(query={}, body=Message(), **{"headers": {}} | payload))
    elif kind == "queue":
        data = Message(string=payload)
    else:
        data = Message(json=json.dumps(payload))
    texts = {name: Message(string=json.dumps(value)) for name, value in (others or {}).items()}
    invocation = Message(
        invocation_id="1",
        function_id=function.function_id,
        input_data=[
            Message(name=name, data=value, rpc_data=None)
            for name, value in {parameter: data, **texts}.items()
        ],
        trigger_metadata={},
        trace_context=Message(trace_parent="", trace_state="", attributes={}),
        retry_context=Message(retry_count=0, max_retry_count=0, exception=None),
    )
    for binding in invocation.input_data:
        binding.WhichOneof = lambda _: "data"
    response = await worker.invocation_request(request(invocation_request=invocation))
    returned = getattr(response, "return_value", None)
    if failure(response) or not returned:
        outputs = {each.name: sent(each.data) for each in getattr(response, "output_data", ())}
        return failure(response) or outputs or "done"
    return returned.http.status_code if kind == "http" else json.loads(returned.json)


async def main(folder, calls):
    sys.path.append(folder)
    worker.start_threadpool_executor()
    start = Message(capabilities={}, function_app_directory=folder)
    if error := failure(await worker.worker_init_request(request(worker_init_request=start))):
        return {"error": error}
    indexed = await worker.functions_metadata_request(request())
    functions = {function.name: function for function in indexed.function_metadata_results}
    return {
        "triggers": {name: trigger_of(function) for name, function in functions.items()},
        "outcomes": [await invoke(functions[name], *call) for name, *call in json.loads(calls)],
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
