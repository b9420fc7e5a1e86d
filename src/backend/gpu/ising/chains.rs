//! Gibbs chains that stay on the device.

use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::bits::{GpuBits, Layers};
use super::colouring::colour;
use super::ends;
use super::resident::Resident;
use super::wide::{Energy, Wide};
use crate::Result;
use crate::backend::bits::{BitMatrix, LINE_BITS, Line};
use crate::backend::gpu::Gpu;
use crate::backend::gpu::array::{Array, Slabs};
use crate::backend::gpu::kernel::{Bound, Kernel, shader};
use crate::backend::gpu::layout::shared_structs;
use crate::backend::ising::{Chains, Features, Pair};
use crate::backend::space::Space;

pub const COUNTS: Kernel = Kernel { workgroup: 64, ..Kernel::new("counts", &[shader!("counts")]) };
pub const GRADIENT: Kernel = Kernel::new("gradient", &[shader!("gradient")]);
pub const RECORD: Kernel =
    Kernel::new("record", &[shader!("blocks"), shader!("layers"), shader!("record")]);

pub const BLOCK_WORDS: usize = LINE_BITS / 32;

/// A row is a block of chains, with one line a site. See `shaders/blocks.wgsl`.
pub type Spins = Slabs<Line>;
/// For each slab of [`Spins`], the bits that may change, or nothing if all may.
pub type Free = [Array<u32>];

/// Some blocks of a matrix, laid out as [`Spins`] are.
fn lines_by_block(bits: &BitMatrix, blocks: Range<usize>) -> Vec<Line> {
    blocks.flat_map(|block| (0..bits.columns()).map(move |site| bits.column(site)[block])).collect()
}

shared_structs! {
    #[wgsl(RECORD, "Args")]
    struct RecordArgs {
        slab: Layers,
        first_word: u32,
        words: u32,
        sites: u32,
    }
}

enum Sweeper {
    Wide(Wide),
    Resident(Resident),
}

pub struct GpuChains {
    gpu: Gpu,
    neighbours: Vec<Vec<(u32, u32)>>,
    count: usize,
    spins: Spins,
    centres: Array<f32>,
    sweeper: Sweeper,
    /// `None` if there are no clusters.
    flips: Option<Wide>,
    counter: Counter,
    /// Built on first use.
    energy: Option<Energy>,
    /// Gives each dispatch its key.
    rng: Xoshiro256PlusPlus,
}

/// What the gradient needs.
struct Counter {
    ends: Array<Pair>,
    values: Array<[f32; 2]>,
    counts: Array<u32>,
    /// One for each slab of chains.
    kernels: Vec<Bound>,
}

impl Counter {
    fn new(gpu: &Gpu, features: &Features, spins: &Spins) -> Result<Self> {
        let values = |centre: &f64| [1.0 - centre, -1.0 - centre].map(|value| value as f32);
        let values = gpu.array(&features.centres.iter().map(values).collect::<Vec<_>>())?;
        let ends = gpu.array(&ends(features.sites(), &features.pairs))?;
        let counts = gpu.zeros(features.len())?;
        let kernels = spins.iter().map(|slab| gpu.bind(&COUNTS, &[&ends, &slab.array], &[&counts]));
        Ok(Self { kernels: kernels.collect::<Result<_>>()?, ends, values, counts })
    }
}

impl Sweeper {
    /// A dispatch for each colour pays only if a typical colour fills the device.
    fn new(gpu: &Gpu, neighbours: &[Vec<(u32, u32)>], spins: &Spins, free: &Free) -> Result<Self> {
        let sites: Vec<u32> = (0..neighbours.len() as u32).collect();
        let colours = colour(neighbours, sites.chunks(1).collect());
        let tasks = sites.len() * spins[0].rows.len() * BLOCK_WORDS;
        let is_narrow = tasks < colours.len() * gpu.profile().wide_tasks;
        if is_narrow && let Some(resident) = Resident::new(gpu, neighbours, &colours, spins, free)?
        {
            return Ok(Self::Resident(resident));
        }
        Wide::new(gpu, neighbours, &colours, spins, free).map(Self::Wide)
    }
}

impl GpuChains {
    pub fn new(
        gpu: &Gpu,
        features: &Features,
        clusters: &[Vec<u32>],
        start: &BitMatrix,
        seed: u64,
    ) -> Result<Self> {
        let sites = features.sites();
        // The energies of a slab's chains, in up to 16 pieces, must fit in an array too.
        let most_blocks = gpu.profile().array_bytes / (16 * 4 * LINE_BITS);
        let spins =
            gpu.slabs(start.lines_per_column(), sites, most_blocks.min(gpu.profile().passes - 1))?;
        for slab in &spins {
            gpu.write(&slab.array, &lines_by_block(start, slab.rows.clone()))?;
        }
        let free = spins.iter().map(|_| gpu.zeros(0)).collect::<Result<Vec<_>>>()?;
        let neighbours = features.neighbours();
        let flips = || {
            let colours = colour(&neighbours, clusters.iter().map(Vec::as_slice).collect());
            Wide::new(gpu, &neighbours, &colours, &spins, &free)
        };
        Ok(Self {
            gpu: gpu.clone(),
            count: start.rows(),
            centres: gpu.upload(&features.centres)?,
            sweeper: Sweeper::new(gpu, &neighbours, &spins, &free)?,
            flips: (!clusters.is_empty()).then(flips).transpose()?,
            counter: Counter::new(gpu, features, &spins)?,
            energy: None,
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            neighbours,
            spins,
        })
    }

    fn sites(&self) -> usize {
        self.neighbours.len()
    }
}

impl Chains<Gpu> for GpuChains {
    fn set_parameters(&mut self, parameters: &Array<f32>) -> Result<()> {
        if let Some(flips) = &self.flips {
            flips.terms.set(parameters, &self.centres)?;
        }
        let (Sweeper::Wide(Wide { terms, .. }) | Sweeper::Resident(Resident { terms, .. })) =
            &self.sweeper;
        terms.set(parameters, &self.centres)
    }

    fn clamp(&mut self, free: &BitMatrix) -> Result<()> {
        let upload = |rows: &Range<usize>| {
            self.gpu.array(bytemuck::cast_slice(&lines_by_block(free, rows.clone())))
        };
        let free = self.spins.iter().map(|slab| upload(&slab.rows)).collect::<Result<Vec<_>>>()?;
        self.sweeper = Sweeper::new(&self.gpu, &self.neighbours, &self.spins, &free)?;
        Ok(())
    }

    fn sweep(&mut self, sweeps: usize) -> Result<()> {
        match &self.sweeper {
            Sweeper::Wide(wide) => wide.run(sweeps, 1.0, &mut self.rng),
            Sweeper::Resident(resident) => resident.run(sweeps, &mut self.rng),
        }
    }

    fn flip_clusters(&mut self, share: f32) -> Result<()> {
        self.flips.as_ref().map_or(Ok(()), |flips| flips.run(1, share, &mut self.rng))
    }

    fn gradient(&mut self, targets: &Array<f32>, gradient: &mut Array<f32>) -> Result<()> {
        let Counter { ends, values, counts, kernels } = &self.counter;
        let features = ends.len();
        for (kernel, slab) in kernels.iter().zip(&self.spins) {
            let args =
                [features, self.sites(), slab.rows.len(), slab.rows.start].map(|arg| arg as u32);
            kernel.dispatch(&args, features, 200 * slab.rows.len())?;
        }
        let kernel = self.gpu.bind(&GRADIENT, &[ends, values, counts, targets], &[gradient])?;
        kernel.dispatch(&[features as u32, self.count as u32], features, 100)
    }

    fn log_weights(&mut self, direction: &Array<f32>) -> Result<Vec<f32>> {
        let energy = match &mut self.energy {
            Some(energy) => energy,
            unbuilt => unbuilt.insert(Energy::new(&self.gpu, &self.neighbours, &self.spins)?),
        };
        energy.terms.set(direction, &self.centres)?;
        energy.evaluate()
    }

    fn record(&mut self, sample: &mut GpuBits, rows: Range<usize>) -> Result<()> {
        let blocks = rows.len() / LINE_BITS;
        for from in self.spins.iter().take_while(|slab| slab.rows.start < blocks) {
            let words = (from.rows.end.min(blocks) - from.rows.start) * BLOCK_WORDS;
            for (slab, to) in sample.slabs() {
                let args = RecordArgs {
                    slab,
                    first_word: (rows.start / 32 + from.rows.start * BLOCK_WORDS) as u32,
                    words: words as u32,
                    sites: self.sites() as u32,
                };
                self.gpu.bind(&RECORD, &[&from.array], &[to])?.dispatch(
                    &args,
                    words * self.sites(),
                    100,
                )?;
            }
        }
        Ok(())
    }

    fn spins(&mut self) -> Result<BitMatrix> {
        let mut spins = BitMatrix::zeros(self.count, self.sites());
        let (blocks, columns) = (spins.lines_per_column(), spins.lines_mut());
        for slab in &self.spins {
            for (index, line) in self.gpu.read(&slab.array)?.into_iter().enumerate() {
                columns[index % self.sites() * blocks + slab.rows.start + index / self.sites()] =
                    line;
            }
        }
        Ok(spins)
    }
}
