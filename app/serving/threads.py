"""Where a large or slow prediction runs, so that the event loop goes on answering."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

# A body up to this size is parsed on the event loop.
SMALL_BODY = 16_384

# Apart from the routes' threads, all of which may be waiting for a database that is away.
_threads = ThreadPoolExecutor(8, thread_name_prefix="predict")


async def off_the_loop(work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    return await asyncio.get_running_loop().run_in_executor(_threads, work, *arguments)
