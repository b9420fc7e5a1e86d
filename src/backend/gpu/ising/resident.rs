//! Many sweeps a dispatch, with the spins in workgroup memory: for small, dense or hub-ridden
//! graphs.

use rand::{Rng, RngExt};

use super::chains::{BLOCK_WORDS, Free, Spins};
use super::colouring::{Move, Neighbours};
use super::terms::{Layout, Segment, Terms};
use crate::Result;
use crate::backend::gpu::Gpu;
use crate::backend::gpu::kernel::{Bound, Kernel, shader};
use crate::backend::gpu::layout::shared_structs;

const SOURCES: &[&str] = &[
    shader!("random"),
    shader!("terms"),
    shader!("blocks"),
    shader!("heat_bath"),
    shader!("resident"),
];
pub const RESIDENT: Kernel =
    Kernel { constant: Some(("CAPACITY", SMALLEST_CAPACITY)), ..Kernel::new("resident", SOURCES) };

/// Segments in a step.
const TEAMS: usize = RESIDENT.workgroup / 8;
/// Capacities are this many sites times a power of two, so that few are ever compiled.
const SMALLEST_CAPACITY: usize = 1024;
/// A shorter segment would spend more on being shared out than on its links.
const FEWEST_LINKS: usize = 16;
/// Operations for four chains, with the waits at the barriers counted in.
const STEP_OPERATIONS: usize = 400;
const QUAD_OPERATIONS: usize = 60;

shared_structs! {
    #[wgsl(RESIDENT, "Args")]
    struct Args {
        key: [u32; 4],
        first_step: u32,
        steps: u32,
        period: u32,
        sites: u32,
    }
}

pub struct Resident {
    pub terms: Terms,
    sites: usize,
    /// For each slab of chains, its kernel and its words.
    slabs: Vec<(Bound, usize)>,
    /// Steps in a sweep.
    period: usize,
    /// Steps in a dispatch, at most.
    stride: usize,
    /// In one step, on average.
    operations: usize,
}

impl Resident {
    /// `None` if the sites do not fit in workgroup memory. Each move is one site.
    pub fn new(
        gpu: &Gpu,
        neighbours: &Neighbours,
        colours: &[Vec<Move>],
        spins: &Spins,
        free: &Free,
    ) -> Result<Option<Self>> {
        let (profile, sites) = (gpu.profile(), neighbours.len());
        let room = profile.workgroup_bytes.saturating_sub(16 * RESIDENT.workgroup) / 4;
        if sites > room {
            return Ok(None);
        }
        let layout = schedule(neighbours, colours);
        let steps = layout.segments.as_chunks::<TEAMS>().0;
        let most = |step: &[Segment], measure: fn(&Segment) -> usize| {
            step.iter().map(measure).max().unwrap_or(0)
        };
        let quads: usize = steps.iter().map(|step| most(step, Segment::most_quads)).sum();
        let operations = STEP_OPERATIONS + QUAD_OPERATIONS * quads / steps.len();
        let passes = 3
            + most(&layout.segments, Segment::most_quads)
            + most(&layout.segments, Segment::leads);
        let spare_passes =
            profile.passes.saturating_sub(2 * sites.div_ceil(RESIDENT.workgroup) + 3);
        if passes > spare_passes {
            return Ok(None);
        }
        // Fewer steps are better than fewer workgroups, which would leave part of the device idle.
        let waves =
            (spins[0].rows.len() * BLOCK_WORDS * RESIDENT.workgroup).div_ceil(profile.lanes);
        let stride = (profile.patience / (operations * waves)).clamp(1, spare_passes / passes);
        let period = steps.len();

        let terms = layout.upload(gpu)?;
        let capacity = sites.next_power_of_two().max(SMALLEST_CAPACITY).min(room);
        let kernel = RESIDENT.with(capacity);
        let mut slabs = Vec::new();
        for (slab, free) in spins.iter().zip(free) {
            let kernel =
                gpu.bind(&kernel, &[&terms.segments, &terms.quads, free], &[&slab.array])?;
            slabs.push((kernel, slab.rows.len() * BLOCK_WORDS));
        }
        Ok(Some(Self { terms, sites, slabs, period, stride, operations }))
    }

    pub fn run(&self, sweeps: usize, rng: &mut impl Rng) -> Result<()> {
        let total = sweeps.saturating_mul(self.period);
        for done in (0..total).step_by(self.stride) {
            let steps = self.stride.min(total - done);
            for (kernel, words) in &self.slabs {
                let args = Args {
                    key: rng.random(),
                    first_step: (done % self.period) as u32,
                    steps: steps as u32,
                    period: self.period as u32,
                    sites: self.sites as u32,
                };
                kernel.dispatch(&args, words * RESIDENT.workgroup, steps * self.operations)?;
            }
        }
        Ok(())
    }
}

/// Cuts each colour into steps of [`TEAMS`] segments, keeping a site's segments in one step.
fn schedule<'a>(neighbours: &'a Neighbours, colours: &[Vec<Move>]) -> Layout<'a> {
    let mut layout = Layout::new(neighbours);
    for moves in colours {
        let sites = || moves.iter().map(|sites| sites[0]);
        // The colour takes the fewest steps that its sites allow, with the shortest segments that
        // fit in them.
        let slots = moves.len().next_multiple_of(TEAMS);
        let links: usize = sites().map(|site| neighbours[site as usize].len()).sum();
        let mut length = links.div_ceil(slots).max(FEWEST_LINKS).next_multiple_of(4);
        let longest = 2 * length;
        while length < longest
            && sites().map(|site| layout.count(site, length)).sum::<usize>() > slots
        {
            length += 4;
        }
        for site in sites() {
            let length = length.max(neighbours[site as usize].len().div_ceil(TEAMS));
            if layout.segments.len() % TEAMS + layout.count(site, length) > TEAMS {
                layout.pad(TEAMS);
            }
            layout.push_site(site, length, |_| true);
        }
        layout.pad(TEAMS);
    }
    layout
}
