//! The binary embeds the stock scenarios, so a change to them has to rebuild it.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
}
