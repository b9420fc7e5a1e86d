//! The test of all pairs, a panel of tiles at a time. Only the findings leave the device.

use std::ops::Range;

use rayon::prelude::*;

use super::bits::{GpuBits, LAYER_OPERATIONS, Layers, STRIP};
use super::ends;
use super::tally::count_groups;
use crate::Result;
use crate::backend::gpu::Gpu;
use crate::backend::gpu::array::{Array, Slab};
use crate::backend::gpu::kernel::{Kernel, shader};
use crate::backend::gpu::layout::shared_structs;
use crate::backend::ising::{Finding, GROUPS, Scan};

const SOURCES: &[&str] = &[shader!("layers"), shader!("scan")];
pub const COUNT_DATA: Kernel = Kernel { entry: "count_data", ..Kernel::new("count_data", SOURCES) };
pub const COUNT_SAMPLE: Kernel =
    Kernel { entry: "count_sample", ..Kernel::new("count_sample", SOURCES) };
pub const JUDGE: Kernel = Kernel { entry: "judge", ..Kernel::new("judge", SOURCES) };

/// A tile is `SIDE` by `SIDE` sites.
const SIDE: usize = 4;
/// Tiles in a panel, at most: four million pairs, and several times what fills the largest device.
const MOST_TILES: usize = 1 << 18;

type Tile = [[u32; SIDE * SIDE]; 4];

shared_structs! {
    #[wgsl(JUDGE, "Args")]
    struct Args {
        slab: Layers,
        first_site: u32,
        end_site: u32,
        sites: u32,
        corner: u32,
        across: u32,
        tiles: u32,
        per_row: f32,
        sampled: u32,
        cut: f32,
        errors: f32,
        margin: f32,
    }

    #[wgsl(JUDGE, "Sites")]
    struct Sites {
        raised: [f32; SIDE],
        scales: [f32; SIDE],
    }

    #[wgsl(JUDGE, "Finding")]
    struct Found {
        first: u32,
        second: u32,
        gradient: f32,
    }
}

pub fn scan(gpu: &Gpu, scan: &Scan<GpuBits>, first_sites: Range<usize>) -> Result<Vec<Finding>> {
    if first_sites.is_empty() {
        return Ok(Vec::new());
    }
    let top = first_sites.start / STRIP * STRIP;
    let strip_tiles = STRIP / SIDE * (scan.data.width - top) / SIDE;
    let most_tiles = MOST_TILES.min(gpu.profile().array_bytes / size_of::<Tile>());
    let strips = (most_tiles / strip_tiles).clamp(1, (first_sites.end - top).div_ceil(STRIP));
    let scanner = Scanner::new(gpu, scan, strips * strip_tiles)?;

    let mut findings = Vec::new();
    for top in (top..first_sites.end).step_by(strips * STRIP) {
        let found =
            scanner.panel(first_sites.start.max(top)..first_sites.end.min(top + strips * STRIP))?;
        findings.extend(
            found.into_iter().map(|found| Finding {
                pair: [found.first, found.second],
                gradient: found.gradient,
            }),
        );
    }
    // The device lists them in an order that varies, and a seed must always give the same fit.
    findings.par_sort_unstable_by_key(|finding| finding.pair);
    Ok(findings)
}

struct Scanner<'a> {
    gpu: &'a Gpu,
    scan: &'a Scan<'a, GpuBits>,
    sites: Array<Sites>,
    /// The sample's set bits, for each group and site.
    ones: Slab<u32>,
    tiles: Array<Tile>,
    findings: Array<Found>,
    found: Array<u32>,
}

impl<'a> Scanner<'a> {
    fn new(gpu: &'a Gpu, scan: &'a Scan<'a, GpuBits>, tiles: usize) -> Result<Self> {
        let width = scan.data.width;
        let four = |values: &[f64], first: usize, offset: f64| {
            std::array::from_fn(|k| {
                values.get(first + k).map_or(0.0, |value| (value + offset) as f32)
            })
        };
        let sites = |first| Sites {
            raised: four(scan.centres, first, 1.0),
            scales: four(scan.scales, first, 0.0),
        };
        let ones = Slab { rows: 0..GROUPS, array: gpu.zeros(GROUPS * width)? };
        if let Some(sample) = scan.sample {
            count_groups(gpu, &gpu.array(&ends(width, &[]))?, sample, sample.rows, &ones)?;
        }
        Ok(Self {
            gpu,
            scan,
            sites: gpu.array(&(0..width).step_by(SIDE).map(sites).collect::<Vec<_>>())?,
            ones,
            tiles: gpu.zeros(tiles)?,
            findings: gpu.zeros(tiles * SIDE * SIDE)?,
            found: gpu.zeros(1)?,
        })
    }

    fn panel(&self, first_sites: Range<usize>) -> Result<Vec<Found>> {
        let (scan, top) = (self.scan, first_sites.start / STRIP * STRIP);
        let across = (scan.data.width - top) / SIDE;
        let args = Args {
            first_site: first_sites.start as u32,
            end_site: first_sites.end as u32,
            sites: scan.centres.len() as u32,
            corner: (top / SIDE) as u32,
            across: across as u32,
            tiles: ((first_sites.end - top).next_multiple_of(STRIP) / SIDE * across) as u32,
            sampled: scan.sample.is_some().into(),
            cut: scan.cut as f32,
            errors: scan.errors as f32,
            margin: scan.margin as f32,
            ..Args::default()
        };
        self.gpu.write(&self.found, &[0])?;
        self.count(&COUNT_DATA, scan.data, scan.data.rows, args)?;
        if let Some(sample) = scan.sample {
            self.count(&COUNT_SAMPLE, sample, sample.rows / GROUPS, args)?;
        }
        // The judge reads no bits, so any array stands in for them.
        self.run(&JUDGE, &self.ones.array, &args, 4 * LAYER_OPERATIONS)?;
        let found = self.gpu.read(&self.found)?[0];
        self.gpu.read_first(&self.findings, found as usize)
    }

    /// Counts are turned into shares of `rows`.
    fn count(&self, kernel: &Kernel, bits: &GpuBits, rows: usize, args: Args) -> Result<()> {
        bits.slabs().try_for_each(|(slab, bits)| {
            let operations = LAYER_OPERATIONS * (slab.end - slab.first) as usize;
            self.run(kernel, bits, &Args { slab, per_row: 4.0 / rows as f32, ..args }, operations)
        })
    }

    fn run(
        &self,
        kernel: &Kernel,
        bits: &Array<u32>,
        args: &Args,
        operations: usize,
    ) -> Result<()> {
        let reads = [&*self.sites, bits, &self.ones.array];
        let kernel = self.gpu.bind(kernel, &reads, &[&self.tiles, &self.findings, &self.found])?;
        kernel.dispatch(args, args.tiles as usize, operations)
    }
}
