//! Jobs whose work is kept in the fixtures of each format version.
