//! The tests, all through public interfaces. Those that take a `Place` run on each kind of
//! database.

#[path = "../support/mod.rs"]
mod support;

mod command_line;
mod conformance;
mod containers;
mod control_flow;
mod csv;
mod databases;
mod dry_runs;
mod examples;
mod external_workers;
mod faults;
mod file_readers;
mod file_writers;
mod launching;
mod migrations;
mod model;
#[cfg(target_os = "linux")]
mod old_formats;
mod own_database;
mod own_format;
mod parallel;
#[cfg(feature = "parquet")]
mod parquet_files;
mod pipelines;
#[cfg(feature = "postgres")]
mod postgres;
mod power_loss;
mod processes;
mod publishing;
mod queries;
mod reading;
mod redeploys;
mod rows;
mod scenarios;
mod secrets;
mod sweeps;
mod targets;
#[cfg(feature = "xlsx")]
mod workbooks;
mod wrappers;
mod write_faults;
