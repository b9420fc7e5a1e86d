//! `spinfit devices`

use spinfit::{DeviceKind, counted};

use crate::console::Console;
use crate::exit::Exit;

pub fn run(console: &Console) -> anyhow::Result<Exit> {
    console.result(format_args!("cpu: {}", counted(rayon::current_num_threads(), "thread")))?;
    let devices = spinfit::devices();
    for (index, device) in devices.iter().enumerate() {
        console.result(format_args!("device {index}: {device}, {}", device.driver))?;
    }
    if !cfg!(feature = "gpu") {
        console.note("this build has no GPU back end: enable the `gpu` feature");
    } else if devices.is_empty() {
        console.note("no adapter was found: a GPU needs a Vulkan, Metal or DirectX 12 driver");
    } else if devices.iter().all(|device| device.kind == DeviceKind::Software) {
        console.note("a software adapter only emulates a GPU, so `--backend auto` uses the CPU");
    }
    Ok(Exit::Success)
}
