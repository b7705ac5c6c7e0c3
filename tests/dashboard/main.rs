//! The dashboard, served by a real process and used over HTTP and in Chromium.

mod api;
mod browser;
mod guard;
mod pages;
mod partitions;
#[cfg(feature = "postgres")]
#[allow(dead_code, reason = "other tests use the rest")]
#[path = "../support/postgres.rs"]
mod postgres;
mod serving;
mod support;
mod webdriver;
