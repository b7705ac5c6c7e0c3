//! What a PostgreSQL target must hold when a step succeeds.
