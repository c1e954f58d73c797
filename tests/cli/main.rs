//! The `onecopy` command, run as its users run it, against real brokers.

mod bench;
mod brokers;
mod core_suite;
mod examples;
mod faults;
mod first_steps;
mod reference_sink;
mod support;
