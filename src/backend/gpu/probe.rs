//! The known-answer test that a device must pass when it opens.

use super::Gpu;
use super::kernel::{Kernel, shader};
use crate::Result;

pub const PROBE: Kernel = Kernel { workgroup: 64, ..Kernel::new("probe", &[shader!("probe")]) };

impl Gpu {
    pub(super) fn probe(&self) -> Result<()> {
        self.probe_with(&PROBE)
    }

    pub(super) fn probe_with(&self, kernel: &Kernel) -> Result<()> {
        let passes = self.profile().passes as u32;
        let answers = self.zeros::<[f32; 4]>(kernel.workgroup)?;
        let args = [passes, f32::NAN.to_bits()];
        self.bind(kernel, &[], &[&answers])?.dispatch(&args, answers.len(), 4 * passes as usize)?;

        let locals = 0..kernel.workgroup as u32;
        let ones: Vec<u32> = locals
            .clone()
            .map(|local| (0..passes).map(|k| (k * local).count_ones()).sum())
            .collect();
        let parity = ones.iter().fold(0, |parity, ones| parity ^ ones);
        let finite = locals.filter(|local| local % 3 != 0).count();
        for (local, (answer, ones)) in self.read(&answers)?.into_iter().zip(ones).enumerate() {
            let power = (local as f32 * 0.375 - 12.0).exp2();
            let right = answer[..3] == [ones as f32, parity as f32, finite as f32]
                && (answer[3] / power - 1.0).abs() < 1e-5;
            if !right {
                return Err(self
                    .context
                    .failure("gave wrong answers in its self-test, so its driver is faulty"));
            }
        }
        Ok(())
    }
}
