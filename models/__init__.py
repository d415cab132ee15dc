"""The NumPy core. It knows no HTTP, SQL, settings or files."""
