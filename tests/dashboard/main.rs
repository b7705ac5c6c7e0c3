//! The dashboard, served by a real process and used over HTTP and in Chromium.

mod api;
mod browser;
mod guard;
mod pages;
mod partitions;
mod serving;
mod support;
mod webdriver;
