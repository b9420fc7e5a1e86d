//! Bit matrices on the device, in layers that hold one word of 32 rows for every site.
//!
//! Adjacent invocations take adjacent sites, so their loads coalesce. Each group's layers are
//! consecutive, so a kernel can finish one group before it starts the next.

use rayon::prelude::*;

use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::gpu::Gpu;
use crate::backend::gpu::array::{Array, Slabs};
use crate::backend::gpu::layout::shared_structs;
use crate::backend::ising::{GROUPED_ROWS, GROUPS};

/// Layers are padded to a multiple of this many sites, which is the height of the scan's strips.
pub const STRIP: usize = 16;
/// Operations in the scan's pass over one layer.
pub const LAYER_OPERATIONS: usize = 100;

shared_structs! {
    /// See `shaders/layers.wgsl`.
    #[wgsl(super::tally::TALLY, "Layers")]
    pub struct Layers {
        pub first: u32,
        pub end: u32,
        pub depth: u32,
        pub width: u32,
    }
}

pub struct GpuBits {
    pub rows: usize,
    /// Words in a layer.
    pub width: usize,
    /// Layers in a group.
    depth: usize,
    slabs: Slabs<u32>,
}

impl GpuBits {
    pub fn zeros(gpu: &Gpu, rows: usize, sites: usize) -> Result<Self> {
        let (width, depth) = (sites.next_multiple_of(STRIP), rows.div_ceil(GROUPED_ROWS));
        // One invocation must be able to go through a slab, with a loop for each group.
        let profile = gpu.profile();
        let most_layers =
            (profile.passes - 2 * GROUPS - 1).min(profile.patience / LAYER_OPERATIONS);
        Ok(Self { rows, width, depth, slabs: gpu.slabs(GROUPS * depth, width, most_layers)? })
    }

    pub fn upload(gpu: &Gpu, matrix: &BitMatrix) -> Result<Self> {
        /// Layers that one task fills, so that each visit to a column reads several words.
        const BAND: usize = 64;
        let bits = Self::zeros(gpu, matrix.rows(), matrix.columns())?;
        for slab in &bits.slabs {
            let mut words = vec![0; slab.array.len()];
            words.par_chunks_mut(BAND * bits.width.max(1)).enumerate().for_each(|(band, words)| {
                let layers = (slab.rows.start + band * BAND..).take(words.len() / bits.width);
                let sources: Vec<_> =
                    layers.map(|layer| layer % bits.depth * GROUPS + layer / bits.depth).collect();
                for site in 0..matrix.columns() {
                    let column = matrix.words(site);
                    for (word, &source) in
                        words[site..].iter_mut().step_by(bits.width).zip(&sources)
                    {
                        *word = column.get(source).copied().unwrap_or(0);
                    }
                }
            });
            gpu.write(&slab.array, &words)?;
        }
        Ok(bits)
    }

    pub fn slabs(&self) -> impl Iterator<Item = (Layers, &Array<u32>)> {
        self.slabs.iter().map(|slab| {
            let [first, end, depth, width] =
                [slab.rows.start, slab.rows.end, self.depth, self.width].map(|value| value as u32);
            (Layers { first, end, depth, width }, &slab.array)
        })
    }
}
