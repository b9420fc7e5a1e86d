//! A table whose missing cells hold draws from a model, given the rest of their rows.

use std::borrow::Cow;

use rand::RngExt;

use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::cpu::Cpu;
use crate::backend::ising::{Chains, IsingKernels};
use crate::ising::centred::Centred;
use crate::ising::{Data, Model, Rng};

/// Observed cells pin their rows, so the others forget their starts quickly.
const FIRST_SWEEPS: usize = 32;

pub struct Completion<'a> {
    pub bits: Cow<'a, BitMatrix>,
    missing: Option<&'a BitMatrix>,
}

impl<'a> Completion<'a> {
    pub fn under(data: &'a Data, model: &Model, rng: &mut Rng) -> Result<Self> {
        let mut completion = Self { bits: Cow::Borrowed(data.ones()), missing: data.missing() };
        completion.sweep(&Centred::of(model), FIRST_SWEEPS, rng)?;
        Ok(completion)
    }

    /// Redraws each missing cell `sweeps` times.
    pub fn sweep(&mut self, model: &Centred, sweeps: usize, rng: &mut Rng) -> Result<()> {
        let Some(missing) = self.missing else { return Ok(()) };
        let mut chains = Cpu::new().chains(&model.features, &[], &self.bits, rng.random())?;
        chains.clamp(missing)?;
        chains.set_parameters(&model.parameters)?;
        chains.sweep(sweeps)?;
        self.bits = Cow::Owned(chains.spins()?);
        Ok(())
    }

    /// The share of the rows in which both variables were observed.
    pub fn observed_share(&self, i: usize, j: usize) -> f64 {
        let Some(missing) = self.missing else { return 1.0 };
        let words = missing.words(i).iter().zip(missing.words(j));
        let gaps: u32 = words.map(|(first, second)| (first | second).count_ones()).sum();
        1.0 - f64::from(gaps) / missing.rows() as f64
    }
}
