"""/predict's rows or answers as an Arrow IPC stream. pyarrow is not imported before the first one."""
