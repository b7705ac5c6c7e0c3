//! Inputs that are too large are refused quickly.
