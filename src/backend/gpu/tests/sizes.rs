//! Models at the edges of the real limits. The shared kernel tests cover artificially low ones.

use super::{native, validated, webgpu_defaults};
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::gpu::Gpu;
use crate::backend::ising::{CHAIN_BLOCK, Chains, Features, IsingKernels};
use crate::backend::space::Space;

/// A hub whose frozen leaves pull it down, but for the last, which just outweighs all the others.
/// So a loop that ended early would leave it down.
fn check_star(gpu: &Gpu, sites: usize) -> Result<()> {
    let pairs = (1..sites as u32).map(|leaf| [0, leaf]).collect();
    let features = Features { centres: vec![0.0; sites], pairs };
    let mut parameters = [vec![0.0], vec![1e6; sites - 1], vec![-1.0; sites - 1]].concat();
    parameters[features.len() - 1] = sites as f64 + 20.0;

    let start = BitMatrix::zeros(CHAIN_BLOCK, sites);
    let mut chains = gpu.chains(&features, &[(0..sites as u32).collect()], &start, 0)?;
    chains.set_parameters(&gpu.upload(&parameters)?)?;
    let all_up = BitMatrix::from_fn(CHAIN_BLOCK, sites, |_, _| true);
    chains.flip_clusters(1.0)?;
    assert!(chains.spins()? == all_up);

    let mut chains = gpu.chains(&features, &[], &start, 0)?;
    chains.set_parameters(&gpu.upload(&parameters)?)?;
    chains.sweep(2)?;
    assert!(chains.spins()? == all_up);
    let energies = chains.log_weights(&gpu.upload(&vec![1.0; features.len()])?)?;
    assert_eq!(energies, [features.len() as f32; CHAIN_BLOCK]);
    Ok(())
}

#[test]
fn a_model_may_fill_workgroup_memory_or_just_exceed_it() -> Result<()> {
    validated(webgpu_defaults(), |gpu| {
        [3072, 3073].into_iter().try_for_each(|sites| check_star(gpu, sites))
    })
}

#[test]
fn a_hub_may_have_more_neighbours_than_one_loop_may_visit() -> Result<()> {
    validated(native(), |gpu| check_star(gpu, 250_001))
}
