//! What a target must hold when a step succeeds, on each kind of database.
