//! Which scenario each entry of a sink file's `known_failures` means.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::scenario::Scenario;
use crate::sink::KnownFailure;

/// The violations that each of these scenarios is known to give. An entry means the scenario of
/// exactly its name, or else the only one whose name or file ends with it.
pub(super) fn of(
    entries: &BTreeMap<String, KnownFailure>,
    scenarios: &[Scenario],
) -> Result<Vec<KnownFailure>, String> {
    let mut known = vec![KnownFailure::default(); scenarios.len()];
    for (entry, listed) in entries {
        let matching = |is_it: &dyn Fn(&Scenario) -> bool| -> Vec<usize> {
            (0..scenarios.len()).filter(|index| is_it(&scenarios[*index])).collect()
        };
        let mut meant = matching(&|scenario| scenario.name() == entry);
        if meant.is_empty() {
            let ends =
                |it: &Scenario| [Path::new(it.name()), &path(it)].map(|it| it.ends_with(entry));
            meant = matching(&|scenario| ends(scenario).contains(&true));
        }
        let paths: BTreeSet<_> = meant.iter().map(|index| path(&scenarios[*index])).collect();
        if let [first, second, ..] = &Vec::from_iter(paths)[..] {
            return Err(format!(
                "the known failure `{entry}` could mean `{}` or `{}`; write the whole name",
                first.display(),
                second.display()
            ));
        }
        for index in meant {
            known[index].kinds.extend(&listed.kinds);
            known[index].may_pass |= listed.may_pass;
        }
    }
    Ok(known)
}

/// Its file without the extension, or the name of one that is built in.
fn path(scenario: &Scenario) -> PathBuf {
    scenario.path().map_or_else(|| scenario.name().into(), |file| file.with_extension(""))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::Kind;

    fn excused(entry: &str, names: &[&str]) -> Result<Vec<bool>, String> {
        let scenario = |name: &&str| Scenario::parse(name, "version: 1").unwrap();
        let listed = KnownFailure { kinds: vec![Kind::Lost], may_pass: false };
        let entries = [(entry.to_owned(), listed)].into();
        let known = of(&entries, &Vec::from_iter(names.iter().map(scenario)))?;
        Ok(known.iter().map(|it| !it.kinds.is_empty()).collect())
    }

    #[rstest]
    #[case("core/kill", &["core/kill", "kill", "sink/kill"], [true, false, false])]
    #[case("core/kill", &["kill", "hardcore/kill", "core/no-kill"], [false, false, false])]
    #[case("kill", &["core/kill", "kill", "sink/kill"], [false, true, false])]
    #[case("kill", &["core/kill", "core/kill", "core/stop"], [true, true, false])]
    fn an_entry_excuses_one_scenario(
        #[case] entry: &str,
        #[case] names: &[&str],
        #[case] expected: [bool; 3],
    ) {
        assert_eq!(excused(entry, names).unwrap(), expected);
    }

    #[test]
    fn an_entry_that_fits_two_scenarios_is_refused() {
        let refusal = excused("kill", &["core/kill", "sink/kill"]).unwrap_err();
        assert!(refusal.contains("`core/kill` or `sink/kill`"), "{refusal}");
    }
}
