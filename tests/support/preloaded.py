"""What the process that commands are forked from has imported.

Nothing here may start a thread, which a fork would lack. That leaves out polars. Dask is left out
because importing it changes how every exception is pickled.
"""

import importlib

from numba.core.registry import cpu_target
from sqlalchemy.orm import configure_mappers

from app.process.starting import collector_paused

MODULES = """
    app.cli app.server app.service app.datasets.sweeping tests.support.forking
    alembic.command psycopg sqlalchemy.dialects.postgresql.psycopg sqlalchemy.dialects.sqlite
    uvicorn.lifespan.on uvloop scipy.linalg scipy.sparse scipy.special
"""

with collector_paused():
    for module in MODULES.split():
        importlib.import_module(module)
    configure_mappers()
    cpu_target.target_context.refresh()  # What numba imports at the first call of any loop.
