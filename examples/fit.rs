//! Fits a table and prints its edges: `cargo run --release --example fit -- DATA`.

use spinfit::files::{ReadOptions, read_table};
use spinfit::ising::{self, FitSettings};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("give the path of a table of binary data")?;
    let table = read_table(path, &ReadOptions::default())?;
    let fit = ising::fit(&table.data, &FitSettings::new(0.05))?;

    println!("converged: {}", fit.converged());
    let names = fit.model.names();
    for edge in fit.model.edges() {
        println!("{:?} -- {:?}: {:+.3}", names[edge.i], names[edge.j], edge.coupling);
    }
    Ok(())
}
