"""The service, one folder a feature."""

import models  # noqa: F401  It keeps the released paths under `app` importable too.
