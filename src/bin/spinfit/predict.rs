//! `spinfit predict`

use spinfit::counted;
use spinfit::files::{read_model, write_predictions};

use crate::console::Console;
use crate::exit::Exit;
use crate::inputs::{Inputs, verdict};

pub fn run(inputs: &Inputs, console: &Console) -> anyhow::Result<Exit> {
    let (settings, output) = (inputs.checked_settings()?, &inputs.output);
    output.check_csv()?;
    let model = read_model(&inputs.model)?;
    let data = inputs.read_data(&model, console)?;
    let predictions = model.predict_with(&data, &settings, console.follow("predicting"))?;
    output.write(|path| write_predictions(path, &model, &predictions))?;

    let exact = predictions.iter().filter(|cell| cell.probability.error == 0.0).count();
    match predictions.len() {
        0 => console
            .warn("no cell is missing; leave the cells to predict empty, or write NA in them"),
        cells => {
            console.note(format_args!("predicted {}, {exact} exactly", counted(cells, "cell")))
        }
    }
    let unmixed = predictions.iter().filter(|cell| !cell.mixed).count();
    Ok(verdict(unmixed == 0, &counted(unmixed, "prediction"), console))
}
