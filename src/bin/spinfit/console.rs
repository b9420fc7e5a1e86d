//! All that is printed: results on standard output, and the rest on standard error, above the bar.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::Context;
use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use log::Level;
use spinfit::optim::Progress;

use crate::output::Output;

const REDRAW: Duration = Duration::from_millis(100);
const SPINNER: &str = "{spinner} {prefix} {elapsed}";
const BAR: &str = "{spinner} {prefix:10} [{bar:24}] {elapsed:>3}  {wide_msg}";
const BAR_STEPS: u64 = 1000;

pub struct Console {
    quiet: bool,
    started: Instant,
    screen: Screen,
}

impl Console {
    /// Starts the command's clock, and routes the library's log here.
    pub fn start(quiet: bool) -> Self {
        // This target draws only on a terminal.
        let target =
            if quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let screen = Screen(MultiProgress::with_draw_target(target));
        env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("spinfit=warn"))
            .format(|line, record| match record.level() {
                Level::Warn => writeln!(line, "warning: {}", record.args()),
                level => writeln!(line, "[{level} {}] {}", record.target(), record.args()),
            })
            .target(env_logger::Target::Pipe(Box::new(screen.clone())))
            .init();
        Self { quiet, started: Instant::now(), screen }
    }

    /// The time since the command started.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Prints to standard output. A reader that has left, as `head` does, is no failure.
    pub fn result(&self, text: impl Display) -> anyhow::Result<()> {
        match self.screen.0.suspend(|| writeln!(io::stdout(), "{text}")) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }

    /// Says what a command wrote, on standard error if standard output has the file itself.
    pub fn summarise(&self, summary: impl Display, output: &Output) -> anyhow::Result<()> {
        if output.is_standard_output() {
            self.note(summary);
        } else if !self.quiet {
            self.result(format_args!("{summary}\n  wrote {}", output.path().display()))?;
        }
        Ok(())
    }

    pub fn note(&self, text: impl Display) {
        if !self.quiet {
            self.say(text);
        }
    }

    pub fn warn(&self, text: impl Display) {
        self.say(format_args!("warning: {text}"));
    }

    pub fn error(&self, error: &anyhow::Error) {
        self.say(format_args!("error: {error:#}"));
    }

    fn say(&self, text: impl Display) {
        // If standard error is gone, there is nowhere left to complain.
        let _ = self.screen.clone().write_all(format!("{text}\n").as_bytes());
    }

    /// A callback that shows progress under this label, until it is dropped.
    pub fn follow(&self, label: &str) -> impl FnMut(&Progress) -> ControlFlow<()> + Send {
        let mut activity = self.activity(label);
        move |progress| {
            activity.show(progress);
            ControlFlow::Continue(())
        }
    }

    /// Shows a spinner with this label, until the result is dropped.
    pub fn activity(&self, label: impl Into<String>) -> Activity {
        if self.screen.0.is_hidden() {
            return Activity { bar: None, next_draw: Duration::ZERO };
        }
        let bar = self.screen.0.add(ProgressBar::new(BAR_STEPS));
        bar.set_style(style(SPINNER));
        bar.set_prefix(label.into());
        bar.enable_steady_tick(REDRAW);
        Activity { bar: Some(bar), next_draw: REDRAW }
    }
}

/// Standard error, with any bar lifted while a line is written.
#[derive(Clone)]
struct Screen(MultiProgress);

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| io::stderr().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A line on the terminal that shows work under way.
pub struct Activity {
    bar: Option<ProgressBar>,
    next_draw: Duration,
}

impl Activity {
    pub fn relabel(&self, label: String) {
        if let Some(bar) = &self.bar {
            bar.set_prefix(label);
        }
    }

    /// Turns the spinner into a bar. It is cheap enough to call at every step.
    pub fn show(&mut self, progress: &Progress) {
        let Some(bar) = self.bar.as_ref().filter(|_| progress.elapsed >= self.next_draw) else {
            return;
        };
        self.next_draw = progress.elapsed + REDRAW;
        let sweeps = format!("{} chain sweeps", HumanCount(progress.samples));
        bar.set_style(style(BAR));
        bar.set_prefix(progress.stage.to_string());
        bar.set_message(match progress.iterations {
            _ if progress.samples == 0 => String::new(),
            0 => sweeps,
            steps => format!("{} steps, {sweeps}", HumanCount(steps)),
        });
        bar.set_position((progress.fraction * BAR_STEPS as f64) as u64);
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("templates are constants").progress_chars("=> ")
}
