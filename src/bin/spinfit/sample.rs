//! `spinfit sample`

use std::path::PathBuf;

use spinfit::counted;
use spinfit::files::{check_rows_extension, read_model, write_rows};
use spinfit::ising::{Mixing, Sample, SampleSettings};

use crate::console::Console;
use crate::exit::Exit;
use crate::interrupt::Interrupt;
use crate::output::Output;
use crate::running::Running;

#[derive(clap::Args)]
#[command(mut_arg("output", |output| output.help(
    "The .npy or .csv file to write, or - for CSV on standard output"
)))]
pub struct Arguments {
    /// A model file. It needs only `fields` and `edges`
    model: PathBuf,
    /// The number of rows to draw
    #[arg(short = 'n', long)]
    rows: usize,
    #[command(flatten)]
    output: Output,
    /// Hold variables fixed, as in a=1,b=0, where 1 is the spin +1
    #[arg(long, value_name = "NAME=0|1", value_parser = assignments)]
    given: Vec<Assignments>,
    /// Independent chains, rounded up to a multiple of 512 [default: enough for the back end]
    #[arg(long, value_name = "C")]
    chains: Option<usize>,
    /// Sweeps before the first row [default: until chains forget their starts]
    #[arg(long, value_name = "SWEEPS")]
    burn_in: Option<usize>,
    /// Sweeps between the rows of one chain [default: half the time that chains take to forget]
    #[arg(long, value_name = "SWEEPS")]
    thin: Option<usize>,
    #[command(flatten)]
    running: Running,
}

/// Variables by name, each with whether it is +1.
type Assignments = Vec<(String, bool)>;

/// A comma separates only after a value, so that names may hold commas.
fn assignments(text: &str) -> Result<Assignments, &'static str> {
    let (mut given, mut pending) = (Vec::new(), String::new());
    for piece in text.split(',') {
        pending += piece;
        match pending.rsplit_once('=') {
            Some((name, value @ ("0" | "-1" | "1" | "+1"))) => {
                given.push((name.trim().to_owned(), matches!(value, "1" | "+1")));
                pending.clear();
            }
            _ => pending.push(','),
        }
    }
    pending.is_empty().then_some(given).ok_or("write NAME=1 or NAME=0, with commas between")
}

pub fn run(arguments: &Arguments, console: &Console) -> anyhow::Result<Exit> {
    let Arguments { model, output, running, .. } = arguments;
    let settings = SampleSettings {
        chains: arguments.chains,
        burn_in: arguments.burn_in,
        thin: arguments.thin,
        ..running.sample_settings()?
    };
    output.check([model])?;
    check_rows_extension(output.path())?;
    let model = read_model(model)?;

    let given: Vec<_> =
        arguments.given.iter().flatten().map(|(name, spin)| (name.as_str(), *spin)).collect();
    let sample =
        model.sample_given(arguments.rows, &given, &settings, console.follow("sampling"))?;
    // A signal in the middle of a large file would leave its temporary copy behind.
    Interrupt::catch()?;
    output.write(|path| write_rows(path, &sample.data))?;

    console.note(summary(&sample, console));
    if sample.mixing == Mixing::Unmixed {
        console.warn(format_args!(
            "the chains had not mixed after {}, so the rows may not follow the model; try a longer \
             --burn-in",
            counted(sample.burn_in, "sweep")
        ));
        return Ok(Exit::FellShort);
    }
    Ok(Exit::Success)
}

fn summary(sample: &Sample, console: &Console) -> String {
    let modes = match sample.mixing {
        Mixing::Weighed { modes, error } => {
            format!("\n  {modes} separate modes, weighed by annealing to within {error:.3}")
        }
        _ => String::new(),
    };
    format!(
        "drew {} of {} in {:.2} s\n  {}, {} of burn-in, {} between rows{modes}",
        counted(sample.data.rows(), "row"),
        counted(sample.data.variables(), "variable"),
        console.elapsed().as_secs_f64(),
        counted(sample.chains, "chain"),
        counted(sample.burn_in, "sweep"),
        sample.thin,
    )
}
