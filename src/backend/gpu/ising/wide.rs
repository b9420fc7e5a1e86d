//! One dispatch a colour, spread over the whole device: sweeps of large graphs, cluster flips and
//! energies.

use std::ops::Range;

use rand::{Rng, RngExt};

use super::chains::{BLOCK_WORDS, Free, Spins};
use super::colouring::{Move, Neighbours};
use super::terms::{Layout, Segment, Terms};
use crate::Result;
use crate::backend::gpu::Gpu;
use crate::backend::gpu::array::Array;
use crate::backend::gpu::kernel::{Bound, Kernel, shader};
use crate::backend::gpu::layout::shared_structs;

const SOURCES: &[&str] = &[
    shader!("random"),
    shader!("terms"),
    shader!("blocks"),
    shader!("heat_bath"),
    shader!("wide"),
];
pub const FLIP: Kernel = Kernel {
    name: "flip",
    sources: SOURCES,
    entry: "flip",
    workgroup: 64,
    constant: Some(("PARTS", 1)),
};
pub const WEIGH: Kernel = Kernel { name: "weigh", entry: "weigh", ..FLIP };

/// How many invocations may share a task.
pub const PARTS: [usize; 3] = [1, 8, 64];
/// Links in a segment. Longer ones waste less on padding, and shorter ones share out better.
const SEGMENT_LINKS: usize = 64;
/// Operations for one word of chains.
const QUAD_OPERATIONS: usize = 400;
const DRAW_OPERATIONS: usize = 800;

shared_structs! {
    #[wgsl(FLIP, "Args")]
    struct Args {
        key: [u32; 4],
        first_move: u32,
        moves: u32,
        words: u32,
        sites: u32,
        share: f32,
    }
}

/// Moves that are made at once.
struct Colour {
    moves: Range<usize>,
    /// An index into [`PARTS`].
    sharing: usize,
    operations: usize,
}

impl Colour {
    /// Shares tasks out only as far as it takes to fill the device, or to keep loops short enough.
    fn new(
        gpu: &Gpu,
        segments: &[Segment],
        starts: &[u32],
        moves: Range<usize>,
        words: usize,
    ) -> Result<Self> {
        let bounds = &starts[moves.start..=moves.end];
        let longest = bounds.windows(2).map(|ends| (ends[1] - ends[0]) as usize).max().unwrap_or(0);
        let segments = &segments[bounds[0] as usize..bounds[moves.len()] as usize];
        let most_quads = segments.iter().map(Segment::most_quads).max().unwrap_or(0);
        let quads: usize = segments.iter().map(|segment| 1 + segment.most_quads()).sum();

        let profile = gpu.profile();
        let fits =
            |parts: usize| longest.div_ceil(parts) * (most_quads + 3) + parts + 3 <= profile.passes;
        let suffices =
            |parts: usize| moves.len() * words * parts >= profile.lanes || 2 * parts > longest;
        let sharing = PARTS.iter().position(|&parts| fits(parts) && suffices(parts));
        let sharing = sharing.or_else(|| PARTS.iter().rposition(|&parts| fits(parts)));
        let sharing = sharing
            .ok_or_else(|| gpu.context.failure("cannot flip spins with so many neighbours"))?;
        let operations = DRAW_OPERATIONS + QUAD_OPERATIONS * quads / (moves.len() * PARTS[sharing]);
        Ok(Self { moves, sharing, operations })
    }

    fn kernel(&self, kernel: Kernel) -> Kernel {
        kernel.with(PARTS[self.sharing])
    }

    fn dispatch(
        &self,
        kernel: &Bound,
        key: [u32; 4],
        share: f32,
        words: usize,
        sites: usize,
    ) -> Result<()> {
        let args = Args {
            key,
            first_move: self.moves.start as u32,
            moves: self.moves.len() as u32,
            words: words as u32,
            sites: sites as u32,
            share,
        };
        kernel.dispatch(&args, self.moves.len() * words * PARTS[self.sharing], self.operations)
    }
}

/// A round of moves, colour by colour.
pub struct Wide {
    pub terms: Terms,
    sites: usize,
    /// Each colour on each slab of chains, with the slab's words.
    dispatches: Vec<(Colour, Bound, usize)>,
}

impl Wide {
    pub fn new(
        gpu: &Gpu,
        neighbours: &Neighbours,
        colours: &[Vec<Move>],
        spins: &Spins,
        free: &Free,
    ) -> Result<Self> {
        let (mut layout, mut starts, mut ranges) = (Layout::new(neighbours), vec![0], Vec::new());
        for moves in colours {
            ranges.push(starts.len() - 1..starts.len() - 1 + moves.len());
            for sites in moves {
                for &site in *sites {
                    layout.push_site(site, SEGMENT_LINKS, |other| {
                        sites.binary_search(&other).is_err()
                    });
                }
                starts.push(layout.segments.len() as u32);
            }
        }
        let mut plans = Vec::new();
        for (slab, free) in spins.iter().zip(free) {
            let words = slab.rows.len() * BLOCK_WORDS;
            for moves in &ranges {
                plans.push((
                    Colour::new(gpu, &layout.segments, &starts, moves.clone(), words)?,
                    (slab, free),
                    words,
                ));
            }
        }
        let (terms, starts) = (layout.upload(gpu)?, gpu.array(&starts)?);
        let mut dispatches = Vec::new();
        for (colour, (slab, free), words) in plans {
            let reads = [&*starts, &terms.segments, &terms.quads, free];
            let kernel = gpu.bind(&colour.kernel(FLIP), &reads, &[&slab.array])?;
            dispatches.push((colour, kernel, words));
        }
        Ok(Self { terms, sites: neighbours.len(), dispatches })
    }

    /// Each move is tried in a random `share` of the chains.
    pub fn run(&self, rounds: usize, share: f32, rng: &mut impl Rng) -> Result<()> {
        for (colour, kernel, words) in (0..rounds).flat_map(|_| &self.dispatches) {
            colour.dispatch(kernel, rng.random(), share, *words, self.sites)?;
        }
        Ok(())
    }
}

/// The sum of all of a model's terms, for each chain.
pub struct Energy {
    gpu: Gpu,
    pub terms: Terms,
    sites: usize,
    /// The terms are summed in pieces, which the host adds up.
    pieces: Colour,
    /// For each slab of chains, its kernel and the sums of each piece in turn.
    slabs: Vec<(Bound, Array<f32>)>,
}

impl Energy {
    pub fn new(gpu: &Gpu, neighbours: &Neighbours, spins: &Spins) -> Result<Self> {
        let mut layout = Layout::new(neighbours);
        for site in 0..neighbours.len() as u32 {
            layout.push_site(site, SEGMENT_LINKS, |other| other > site);
        }
        let (count, most_parts) = (layout.segments.len(), PARTS[PARTS.len() - 1]);
        let each = ((gpu.profile().passes - most_parts - 3) / (SEGMENT_LINKS / 4 + 3)).min(64);
        let starts: Vec<u32> =
            (0..count as u32).step_by(each * most_parts).chain([count as u32]).collect();
        let words = spins[0].rows.len() * BLOCK_WORDS;
        let pieces = Colour::new(gpu, &layout.segments, &starts, 0..starts.len() - 1, words)?;

        let (terms, starts) = (layout.upload(gpu)?, gpu.array(&starts)?);
        let (mut slabs, unclamped) = (Vec::new(), gpu.zeros::<u32>(0)?);
        for slab in spins {
            let totals = gpu.zeros(pieces.moves.len() * slab.rows.len() * BLOCK_WORDS * 32)?;
            let reads = [&*starts, &terms.segments, &terms.quads, &unclamped];
            slabs.push((gpu.bind(&pieces.kernel(WEIGH), &reads, &[&slab.array, &totals])?, totals));
        }
        Ok(Self { gpu: gpu.clone(), terms, sites: neighbours.len(), pieces, slabs })
    }

    pub fn evaluate(&self) -> Result<Vec<f32>> {
        let mut energies = Vec::new();
        for (kernel, totals) in &self.slabs {
            let chains = totals.len() / self.pieces.moves.len();
            self.pieces.dispatch(kernel, [0; 4], 0.0, chains / 32, self.sites)?;
            let totals = self.gpu.read(totals)?;
            energies.extend(
                (0..chains).map(|chain| totals[chain..].iter().step_by(chains).sum::<f32>()),
            );
        }
        Ok(energies)
    }
}
