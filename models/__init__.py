"""The NumPy core. It knows no HTTP, SQL, settings or files."""

from models.released import install

install()
