//! A broker and a proxy for a test, or a person, that brings its own producer.
