//! What only PostgreSQL has: its types, its locks, a network, and a server that can crash.

mod connecting;
mod large_chunks;
mod outages;
mod pooler;
mod proxy;
mod targets;
mod types;
mod whole_table;
