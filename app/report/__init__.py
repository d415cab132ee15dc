"""A version as one printable page, for whoever must review it."""
