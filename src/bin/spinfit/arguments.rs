//! Arguments that several commands share.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::{Arg, Args, ValueEnum};
use spinfit::files::{ReadOptions, check_writable};
use spinfit::ising::SampleSettings;
use spinfit::{Backend, Error};

/// Where work runs, and from which seed.
#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct Running {
    /// Where the work runs
    #[arg(long, value_enum, default_value_t = BackendName::Auto)]
    backend: BackendName,
    /// Run on this adapter, as `spinfit devices` numbers them
    #[arg(long, value_name = "INDEX")]
    device: Option<usize>,
    /// CPU threads [default: all]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// The same seed gives the same output, on any number of threads
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum BackendName {
    Auto,
    Cpu,
    Gpu,
}

impl Running {
    pub fn sample_settings(&self) -> spinfit::Result<SampleSettings> {
        let (backend, threads, seed) = (self.backend()?, self.threads, self.seed);
        Ok(SampleSettings { backend, threads, seed, ..SampleSettings::default() })
    }

    pub fn backend(&self) -> spinfit::Result<Backend> {
        match (self.backend, self.device) {
            (BackendName::Auto, None) => Ok(Backend::Auto),
            (BackendName::Cpu, None) => Ok(Backend::Cpu),
            (BackendName::Gpu, None) => Ok(Backend::Gpu),
            (BackendName::Auto | BackendName::Gpu, Some(index)) => Ok(Backend::Adapter(index)),
            (BackendName::Cpu, Some(_)) => {
                Err(Error::Input("--device names a GPU: drop it, or drop --backend cpu".into()))
            }
        }
    }
}

/// The file that a command writes.
#[derive(Args)]
pub struct Output {
    /// The file to write, or - for standard output. It is replaced whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

/// Gives the flag of an [`Output`] a default.
pub fn optional_output(default: &'static str) -> impl FnOnce(Arg) -> Arg {
    move |output| output.required(false).default_value(default)
}

impl Output {
    pub fn path(&self) -> &Path {
        if self.output == Path::new("-") { Path::new("/dev/stdout") } else { &self.output }
    }

    pub fn is_standard_output(&self) -> bool {
        ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].map(Path::new).contains(&self.path())
    }

    /// Refuses, as a bad argument, a file that cannot be written or that is one of `inputs`.
    pub fn check(&self, inputs: &[&PathBuf]) -> spinfit::Result<()> {
        check_writable(self.path(), inputs).map_err(|error| Error::Input(error.to_string()))
    }

    /// Calls `write` with the path. A reader that has left standard output is no failure.
    pub fn write(&self, write: impl FnOnce(&Path) -> spinfit::Result<()>) -> spinfit::Result<()> {
        match write(self.path()) {
            Err(Error::Write { cause, .. })
                if cause.kind() == ErrorKind::BrokenPipe && self.is_standard_output() =>
            {
                Ok(())
            }
            written => written,
        }
    }
}

/// The flags of [`ReadOptions`].
#[derive(Args)]
#[command(next_help_heading = "Reading the data")]
pub struct Reading {
    /// Numbers of at least X are +1, and the rest -1
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// The values that are +1, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    one: Vec<String>,
    /// The values that are -1
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    zero: Vec<String>,
    /// The values that mark a missing cell, besides an empty one, NA, NaN and ?
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// Columns to leave out, by name or by number from 1
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    drop: Vec<String>,
    /// The variables are in rows
    #[arg(long)]
    transpose: bool,
    /// The table starts with names [default: judged by its cells]
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The table starts with data
    #[arg(long)]
    no_header: bool,
    /// Each line lists the items of one basket
    #[arg(long)]
    baskets: bool,
    /// The sheet of a workbook [default: the first]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The array of an .npz file [default: its only two-dimensional one]
    #[arg(long, value_name = "NAME")]
    array: Option<String>,
    /// A file that names the variables, one on each line
    #[arg(long, value_name = "FILE")]
    pub names: Option<PathBuf>,
    /// The most memory that the packed table may take [default: what is free]
    #[arg(long, value_name = "BYTES")]
    memory_limit: Option<u64>,
}

impl From<Reading> for ReadOptions {
    fn from(flags: Reading) -> Self {
        Self {
            threshold: flags.threshold,
            one: flags.one,
            zero: flags.zero,
            missing: flags.missing,
            drop: flags.drop,
            transpose: flags.transpose,
            header: (flags.header || flags.no_header).then_some(flags.header),
            baskets: flags.baskets,
            sheet: flags.sheet,
            array: flags.array,
            names: flags.names,
            memory_limit: flags.memory_limit,
        }
    }
}
