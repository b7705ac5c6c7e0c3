//! Jobs for the tests of targets.
