//! Benchmark comparison.
