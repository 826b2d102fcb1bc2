"""The queues in the app's own storage account, and the threads that work them off."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

CONNECTION = "AzureWebJobsStorage"
RECONCILE, MAINTAIN, WATCH = "nodesmith-reconcile", "nodesmith-maintain", "nodesmith-watch"
EVENTS = "nodesmith-events"

# asyncio's own pool has five threads on one core, which five slow clusters would use up.
_THREADS = ThreadPoolExecutor(48)


async def in_thread(work: Callable[..., T], *arguments: Any) -> T:
    run = contextvars.copy_context().run
    return await asyncio.get_running_loop().run_in_executor(_THREADS, run, work, *arguments)
