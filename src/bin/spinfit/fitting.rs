//! A fit as the terminal shows it, for `fit`, `bootstrap` and `demo`.

use std::time::Duration;

use spinfit::counted;
use spinfit::ising::{self, Criterion, Data, Fit, FitSettings, Method};
use spinfit::optim::Progress;

use crate::console::Console;
use crate::exit::Exit;
use crate::interrupt::Interrupt;

/// Fits under a progress bar, until done or interrupted. `save` is given each round's answer.
pub fn fit_in_view(
    data: &Data,
    settings: &FitSettings,
    mut save: impl FnMut(&Fit) + Send,
    interrupt: &Interrupt,
    console: &Console,
) -> spinfit::Result<Fit> {
    let mut activity = console.activity("fitting");
    let show = |progress: &Progress| {
        activity.show(progress);
        interrupt.flow()
    };
    ising::fit_saving(data, settings, show, |fit| {
        save(fit);
        Ok(())
    })
}

pub fn summary(fit: &Fit, time: Duration) -> String {
    let certificate = match fit.certificate {
        None => "no certificate".into(),
        Some(found) if fit.settings.method == Method::Pseudolikelihood => format!(
            "largest residual {:.1e} of the pseudolikelihood, which only approximates the likelihood",
            found.residual
        ),
        Some(found) if found.samples == 0 => format!("largest residual {:.1e}", found.residual),
        Some(found) => format!(
            "largest residual {:.2}, and under {:.2} with 99% confidence (tolerance {})",
            found.residual, found.upper_bound, fit.settings.tolerance
        ),
    };
    let lambda = match &fit.path {
        None => format!("lambda {}", fit.settings.lambda),
        Some(path) => format!(
            "lambda {:.4}, the best of {} by {}",
            fit.settings.lambda,
            path.points.len(),
            if path.criterion == Criterion::Ebic { "extended BIC" } else { "cross-validation" }
        ),
    };
    format!(
        "{} after {:.2} s by {}\n  {} among {}{}\n  {lambda}\n  {certificate}",
        if fit.converged() { "converged" } else { "NOT converged" },
        time.as_secs_f64(),
        fit.engine,
        counted(fit.model.edges().len(), "edge"),
        counted(fit.model.variables(), "variable"),
        if fit.settings.refit { ", pruned and refitted" } else { "" },
    )
}

/// Warns of a fit that fell short, and gives the exit status.
pub fn verdict(fit: &Fit, console: &Console) -> Exit {
    let Some(advice) = fit.advice() else { return Exit::Success };
    console.warn(format_args!("not converged: {advice}"));
    Exit::FellShort
}
