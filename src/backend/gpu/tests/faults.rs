//! Failures of the device end in errors, never in panics or stale results.

use super::{complaints, native, unless_skipped, validated};
use crate::backend::gpu::Gpu;
use crate::backend::gpu::adapters::open_privately;
use crate::backend::gpu::device::Request;
use crate::backend::gpu::kernel::Kernel;
use crate::backend::gpu::probe::PROBE;
use crate::backend::gpu::queue::RECEIPT;
use crate::backend::space::Space;
use crate::backend::{Backend, Engine};
use crate::ising::{Data, FitSettings, fit};
use crate::{Error, Result};

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, words: &str) {
    match outcome {
        Err(Error::Device(message)) => assert!(message.contains(words), "{message}"),
        Err(other) => panic!("not a device error: {other}"),
        Ok(_) => panic!("the failure went unnoticed"),
    }
}

/// A device that refuses buffers of 8 MiB, which its profile says that it holds.
fn short_of_memory() -> Option<Gpu> {
    unless_skipped(|| {
        open_privately(|adapter| {
            let mut request = Request::all_of(adapter);
            request.limits.max_buffer_size = 6 << 20;
            request
        })
    })
}

#[test]
fn a_lost_device_is_an_error() -> Result<()> {
    validated(unless_skipped(|| open_privately(Request::all_of)), |gpu| {
        let count = gpu.array(&[1u32])?;
        assert_eq!(gpu.read(&count)?, [1]);
        gpu.bind(&RECEIPT, &[], &[&count])?.dispatch(&0u32, 1, 1)?;
        gpu.context.device.destroy();
        assert_fails(gpu.read(&count), "was lost");
        assert_fails(gpu.upload(&[1.0]), "was lost");
        assert!(gpu.context.is_lost());
        Ok(())
    })
}

#[test]
fn a_failed_allocation_ends_its_own_job_only() -> Result<()> {
    validated(short_of_memory(), |gpu| {
        let (before, other) = (gpu.upload(&[1.0])?, Gpu::on(gpu.context.clone())?);
        assert_fails(gpu.zeros::<u32>(2 << 20), "failed");
        assert_fails(gpu.download(&before), "failed");
        assert_eq!(other.download(&other.upload(&[2.0])?)?, [2.0]);
        Ok(())
    })
}

#[test]
fn an_array_beyond_the_limit_is_refused() -> Result<()> {
    validated(native(), |gpu| {
        assert_fails(gpu.zeros::<u32>(usize::MAX / 2), "in one array");
        Ok(())
    })
}

/// wgpu drops the whole submission, and would let the old contents be read back.
#[test]
fn a_rejected_dispatch_leaves_nothing_to_read() -> Result<()> {
    validated(native(), |gpu| {
        let (answers, too_small) = (gpu.array(&[7u32])?, gpu.zeros::<u32>(1)?);
        const WIDE: Kernel = Kernel::new(
            "needs_a_wide_array",
            &["struct Args { unused: u32 }
               @group(0) @binding(0) var<storage, read_write> wide: array<u32, 64>;
               @compute @workgroup_size(WORKGROUP) fn main() { wide[63] = 1; }"],
        );
        gpu.bind(&WIDE, &[], &[&too_small])?.dispatch(&0u32, 1, 1)?;
        assert_fails(gpu.read(&answers), "failed");
        assert_fails(gpu.read(&answers), "failed");
        Ok(())
    })
}

#[test]
fn a_shader_that_does_not_compile_is_an_error() -> Result<()> {
    validated(native(), |gpu| {
        assert_fails(gpu.bind(&Kernel::new("nonsense", &["nonsense"]), &[], &[]), "failed");
        Ok(())
    })
}

/// Metal can drop a submission without a word.
#[test]
fn a_submission_that_never_ran_is_noticed() -> Result<()> {
    validated(native(), |gpu| {
        let array = gpu.array(&[7u32])?;
        gpu.enqueue(|queue| {
            queue.traffic.submissions += 1;
            Ok(())
        })?;
        assert_fails(gpu.read(&array), "did not finish");
        Ok(())
    })
}

#[test]
fn a_driver_that_miscomputes_is_refused() -> Result<()> {
    let faults = [
        ("short_loops", "k < call.args.passes", "k < call.args.passes - 1"),
        ("lost_atomics", "atomicXor", "atomicOr"),
        ("hidden_nan", "all_finite(vec4(suspect))", "true"),
        ("rough_exp2", "- 12.0", "- 12.001"),
    ];
    validated(native(), |gpu| {
        for (name, right, wrong) in faults {
            let sources = vec![&*PROBE.sources[0].replace(right, wrong).leak()].leak();
            assert_fails(gpu.probe_with(&Kernel { name, sources, ..PROBE }), "self-test");
        }
        Ok(())
    })
}

#[test]
fn auto_falls_back_to_the_cpu_and_says_so() -> Result<()> {
    validated(short_of_memory(), |gpu| {
        let job = |engine| match engine {
            Engine::Cpu(cpu) => Ok(cpu.name()),
            Engine::Gpu(gpu) => gpu.zeros::<u32>(2 << 20).map(|_| gpu.name()),
        };
        for engine in [Ok(Engine::Gpu(gpu.clone())), Err(Error::Device("it did not open".into()))] {
            assert!(Engine::try_first(engine, job)?.starts_with("CPU"));
        }
        assert_eq!(complaints("starting again on the CPU").len(), 2);

        // Bad input is just as bad on the CPU.
        let refused = Engine::try_first(Ok(Engine::Gpu(gpu.clone())), |engine| match engine {
            Engine::Cpu(_) => Ok(()),
            Engine::Gpu(_) => Err(Error::Input("bad".into())),
        });
        assert!(matches!(refused, Err(Error::Input(_))));
        Ok(())
    })
}

#[test]
fn fits_at_once_from_two_threads_equal_those_made_alone() -> Result<()> {
    validated(native(), |_| {
        // Each variable copies the one before it in three rows out of four.
        let data = Data::from_fn(4096, 6, |row, variable| {
            (0..=variable).filter(|k| row >> (2 * k) & 3 == 0).count() % 2 == 0
        })?;
        let run = |seed| {
            let settings = FitSettings {
                backend: Backend::Gpu,
                seed,
                threads: Some(1),
                ..FitSettings::new(0.1)
            };
            fit(&data, &settings)
        };
        let together = std::thread::scope(|scope| {
            [1, 2].map(|seed| scope.spawn(move || run(seed))).map(|thread| thread.join().unwrap())
        });
        for (together, seed) in together.into_iter().zip(1..) {
            let together = together?;
            assert!(together.converged() && !together.engine.starts_with("CPU"));
            assert_eq!(together.model, run(seed)?.model);
        }
        Ok(())
    })
}
