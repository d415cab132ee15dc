"""/predict's rows or answers as an Arrow IPC stream. Only `protocol` is imported before the first one."""
