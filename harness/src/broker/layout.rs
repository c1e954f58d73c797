//! The cluster that a scenario asks for, and the one that is started for it.

/// The cluster that a scenario asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    /// 1 or 3.
    pub nodes: u32,
    /// `None` takes whichever the options or the broker have.
    pub transaction_protocol: Option<u8>,
    /// Whether a topic that asks for compaction must get it at once.
    pub compacts: bool,
}

impl Shape {
    pub const SINGLE: Shape = Shape { nodes: 1, transaction_protocol: None, compacts: false };
}

/// A cluster as it is started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Layout {
    pub nodes: u32,
    /// Keeps a broker at transaction protocol 1, although it supports protocol 2.
    pub old_protocol: bool,
    /// Whether a silent node is soon declared dead. Failover and restarts need that. It is off for
    /// other brokers, which would fence themselves on an overloaded machine.
    pub short_sessions: bool,
    /// Whether Kafka's log cleaner runs. It also applies retention to compacted topics, and so
    /// deletes the changelog of a job whose input has old timestamps.
    pub compacts: bool,
}

impl Layout {
    pub(super) const SINGLE: Layout =
        Layout { nodes: 1, old_protocol: false, short_sessions: false, compacts: false };
}
