//! Counts of listed features in each group of rows.

use super::bits::{GpuBits, Layers};
use super::ends;
use crate::Result;
use crate::backend::gpu::Gpu;
use crate::backend::gpu::array::{Array, Slab, Slabs};
use crate::backend::gpu::kernel::{Kernel, shader};
use crate::backend::gpu::layout::shared_structs;
use crate::backend::ising::{Estimate, Features, GROUPED_ROWS, GROUPS, Pair, Tally};

pub const TALLY: Kernel = Kernel::new("tally", &[shader!("layers"), shader!("tally")]);

shared_structs! {
    #[wgsl(TALLY, "Args")]
    struct Args {
        slab: Layers,
        used_depth: u32,
        features: u32,
        first_group: u32,
        groups: u32,
        first_stored: u32,
    }
}

/// Adds the first `rows` rows of `sample` to `counts`, which has a row of features for each of some
/// groups.
pub fn count_groups(
    gpu: &Gpu,
    ends: &Array<Pair>,
    sample: &GpuBits,
    rows: usize,
    counts: &Slab<u32>,
) -> Result<()> {
    let used_depth = (rows / GROUPED_ROWS) as u32;
    for (slab, bits) in sample.slabs() {
        let first_stored = counts.rows.start as u32;
        let groups = first_stored.max(slab.first / slab.depth)
            ..slab.end.div_ceil(slab.depth).min(counts.rows.end as u32);
        if groups.is_empty() {
            continue;
        }
        let args = Args {
            slab,
            used_depth,
            features: ends.len() as u32,
            first_group: groups.start,
            groups: groups.len() as u32,
            first_stored,
        };
        let operations = 40 * (1 + used_depth.min(slab.end - slab.first) as usize);
        gpu.bind(&TALLY, &[ends, bits], &[&counts.array])?.dispatch(
            &args,
            groups.len() * ends.len(),
            operations,
        )?;
    }
    Ok(())
}

pub struct GpuTally {
    gpu: Gpu,
    features: Features,
    ends: Array<Pair>,
    counts: Slabs<u32>,
    rows: usize,
}

impl GpuTally {
    pub fn new(gpu: &Gpu, features: &Features) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            features: features.clone(),
            ends: gpu.array(&ends(features.sites(), &features.pairs))?,
            counts: gpu.slabs(GROUPS, features.len(), GROUPS)?,
            rows: 0,
        })
    }
}

impl Tally<Gpu> for GpuTally {
    fn add(&mut self, sample: &GpuBits, rows: usize) -> Result<()> {
        self.rows += rows;
        self.counts
            .iter()
            .try_for_each(|counts| count_groups(&self.gpu, &self.ends, sample, rows, counts))
    }

    /// The counts are exact, and the host finishes them in f64, so the estimates equal the CPU's.
    fn estimates(&mut self) -> Result<Vec<Estimate>> {
        let slabs: Vec<_> =
            self.counts.iter().map(|slab| self.gpu.read(&slab.array)).collect::<Result<_>>()?;
        let groups: Vec<_> =
            slabs.iter().flat_map(|slab| slab.chunks(self.features.len())).collect();
        Ok(self
            .features
            .estimates(self.rows, |feature| std::array::from_fn(|group| groups[group][feature])))
    }
}
