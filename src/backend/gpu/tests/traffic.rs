//! What a steady iteration asks of the device.

use super::{native, validated, webgpu_defaults};
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::gpu::Gpu;
use crate::backend::gpu::device::lock;
use crate::backend::gpu::queue::{RECEIPT, Traffic};
use crate::backend::ising::{Chains, Features, IsingKernels, Scan};
use crate::backend::penalty::Separable;
use crate::backend::space::{Iterate, Move, Space, State};

const SITES: usize = 300;

/// A path, which takes two colours.
fn path() -> Features {
    Features {
        centres: vec![0.0; SITES],
        pairs: (1..SITES as u32).map(|site| [site - 1, site]).collect(),
    }
}

fn traffic_of(gpu: &Gpu, work: impl FnOnce() -> Result<()>) -> Result<Traffic> {
    gpu.read(&gpu.zeros::<u32>(1)?)?;
    let before = lock(&gpu.queue).traffic;
    work()?;
    let after = lock(&gpu.queue).traffic;
    Ok(Traffic {
        arrays: after.arrays - before.arrays,
        dispatches: after.dispatches - before.dispatches,
        submissions: after.submissions - before.submissions,
        waits: after.waits - before.waits,
        bytes_written: after.bytes_written - before.bytes_written,
        bytes_read: after.bytes_read - before.bytes_read,
    })
}

#[test]
fn eight_iterations_take_one_submission_and_one_small_readback() -> Result<()> {
    validated(webgpu_defaults(), |gpu| {
        let (features, scalars) = (
            path(),
            Move { step: 0.1, prox_step: 0.1, limit: 1.0, momentum: 0.5, average_weight: 0.5 },
        );
        let constant = |value| vec![value; features.len()];
        let penalty = Separable::weighted(constant(0.01), constant(0.0));
        let mut iterate = gpu.iterate(&State::at(constant(0.0)), &constant(1.0), &penalty)?;
        let mut chains = gpu.chains(&features, &[vec![0, 1]], &BitMatrix::zeros(1024, SITES), 0)?;
        let targets = gpu.upload(&constant(0.2))?;
        let traffic = traffic_of(gpu, || {
            for _ in 0..8 {
                let (lookahead, gradient) = iterate.operands();
                chains.set_parameters(lookahead)?;
                chains.sweep(1)?;
                chains.flip_clusters(0.125)?;
                chains.gradient(&targets, gradient)?;
                iterate.step(&scalars)?;
            }
            iterate.motion().map(|motion| assert!(motion.size > 0.0))
        })?;
        // Two sets of terms, sweep, flips, counts, gradient and step. Each 256 coordinates report
        // 16 bytes.
        let expected = Traffic {
            arrays: 0,
            dispatches: 8 * 7,
            submissions: 1,
            waits: 1,
            bytes_written: 0,
            bytes_read: 48,
        };
        assert_eq!(traffic, expected);
        Ok(())
    })
}

#[test]
fn the_sampler_goes_by_how_well_a_colour_fills_the_device() -> Result<()> {
    validated(webgpu_defaults(), |gpu| {
        for (count, dispatches) in [(512, 1), (16_384, 2 * 10)] {
            let mut chains = gpu.chains(&path(), &[], &BitMatrix::zeros(count, SITES), 0)?;
            assert_eq!(traffic_of(gpu, || chains.sweep(10))?.dispatches, dispatches);
        }
        Ok(())
    })
}

#[test]
fn a_long_run_is_cut_into_submissions_and_not_queued_without_end() -> Result<()> {
    validated(webgpu_defaults(), |gpu| {
        let count = gpu.zeros::<u32>(1)?;
        let add_one = gpu.bind(&RECEIPT, &[], &[&count])?;
        let repeat = |times, operations| {
            traffic_of(gpu, || (0..times).try_for_each(|_| add_one.dispatch(&0u32, 1, operations)))
        };
        let traffic = repeat(5000, 1)?;
        assert_eq!((traffic.submissions, traffic.waits), (19, 2));
        // Two dispatches that each claim over half of a submission's time cannot share one.
        assert_eq!(repeat(4, gpu.profile().patience * 2 / 3)?.submissions, 3);
        assert_eq!(gpu.read(&count)?, [5004]);
        Ok(())
    })
}

#[test]
fn a_scan_reads_back_only_its_findings() -> Result<()> {
    validated(native(), |gpu| {
        // Sites 0 and 1 are equal, and no other site varies.
        let bits = BitMatrix::from_fn(100, SITES, |row, site| site < 2 && row % 2 == 0);
        let (data, centres) = (gpu.upload_bits(&bits)?, bits.spin_means());
        let scan = Scan {
            sample: None,
            data: &data,
            centres: &centres,
            scales: &[1.0; SITES],
            cut: 0.5,
            errors: 0.0,
            margin: 0.0,
        };
        let traffic =
            traffic_of(gpu, || gpu.scan(&scan, 0..SITES).map(|found| assert_eq!(found.len(), 1)))?;
        assert_eq!(traffic.bytes_read, 4 + 12);
        Ok(())
    })
}

#[test]
fn transfers_larger_than_the_staging_buffer_arrive_whole() -> Result<()> {
    validated(native(), |gpu| {
        let values: Vec<u32> = (0..2_500_001).collect();
        assert!(gpu.read(&gpu.array(&values)?)? == values);
        Ok(())
    })
}
