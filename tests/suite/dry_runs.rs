//! A dry run keeps nothing.
