//! Runs a job's queries on Spark, through one launch of the user's own installation.

pub mod backend;
pub mod binder;
mod jdbc;
pub mod session;
mod staging;
