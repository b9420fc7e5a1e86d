//! The flags that say where work runs, and from which seed.

use clap::{Args, ValueEnum};
use spinfit::ising::SampleSettings;
use spinfit::{Backend, Error};

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct Running {
    /// Where the work runs. auto takes a hardware GPU if the job is large enough to gain from it
    #[arg(long, value_enum, default_value_t = BackendName::Auto)]
    backend: BackendName,
    /// Run on this adapter, as `spinfit devices` numbers them
    #[arg(long, value_name = "INDEX")]
    device: Option<usize>,
    /// CPU threads [default: all]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// On the CPU, one seed gives the same output on any number of threads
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
