//! Fault injection for Kafka exactly-once sinks, judged from the broker's log.

pub mod broker;
pub mod check;
mod client;
pub mod history;
mod journal;
mod log;
mod os;
mod proxy;
pub mod report;
mod toxiproxy;
mod wire;
