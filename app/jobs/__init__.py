"""Background work: rows in the database, claimed under a lease and run in processes of their own."""
