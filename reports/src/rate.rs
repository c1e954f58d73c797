//! How often a scenario fails, and how sure that figure is.

use std::fmt;

use statrs::function::beta::inv_beta_reg;

use crate::text::counted;

/// One less the confidence.
const RISK: f64 = 0.05;

/// The failures among the runs that passed or failed, of which there is at least one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rate {
    pub failed: usize,
    pub of: usize,
}

impl Rate {
    /// The Clopper–Pearson interval.
    fn interval(self) -> (f64, f64) {
        let (failed, passed) = (self.failed as f64, (self.of - self.failed) as f64);
        let lowest = |count: f64, others: f64| {
            if count == 0.0 { 0.0 } else { inv_beta_reg(count, others + 1.0, RISK / 2.0) }
        };
        (lowest(failed, passed), 1.0 - lowest(passed, failed))
    }

    /// So many that a bug at the interval's low end would show in them, but for [`RISK`].
    fn clean_runs_for_a_fix(self) -> usize {
        (RISK.ln() / (-self.interval().0).ln_1p()).ceil() as usize
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { failed, of } = *self;
        let (low, high) = self.interval();
        let (rate, low, high) = (percent(failed as f64 / of as f64), percent(low), percent(high));
        write!(f, "{failed} of {of} failed: {rate} (95% interval {low} to {high})")?;
        if failed > 0 {
            write!(f, "; {} would show a fix", counted(self.clean_runs_for_a_fix(), "clean run"))?;
        }
        Ok(())
    }
}

/// With enough digits that nothing is rounded to 0% or to 100%.
fn percent(share: f64) -> String {
    let margin = 100.0 * share.min(1.0 - share);
    let decimals = if margin > 0.0 { (1.0 - margin.log10().floor()).max(0.0) } else { 0.0 };
    format!("{:.*}%", decimals as usize, 100.0 * share)
}
