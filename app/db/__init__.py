"""The database: connections, migrations, and word of what other processes change."""
