//! The reference sink as a driven process: `sink-under-test [FLAW]`.

use std::process::ExitCode;

use sink_under_test::{driven, flaw};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let flaw = arguments.first().and_then(|name| flaw::named(name.to_str()?));
    if arguments.len() != usize::from(flaw.is_some()) {
        eprintln!("Usage: sink-under-test [FLAW]\n\nFlaws:");
        flaw::all().for_each(|flaw| eprintln!("  {:<30}{}", flaw.name(), flaw.summary()));
        return ExitCode::from(2);
    }
    driven::serve(flaw)
}
