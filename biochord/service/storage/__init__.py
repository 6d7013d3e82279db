"""How a store is kept: encrypted records in SQLite or PostgreSQL, and the key that opens them."""
