//! Each kernel on each back end: `cargo bench --bench kernels -- sampler`.

use criterion::{Criterion, Throughput};
use spinfit::bench::{self, KERNELS, Settings};

fn main() -> spinfit::Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let processors = bench::processors(&Settings::default())?;
    for kernel in KERNELS {
        let mut group = criterion.benchmark_group(kernel.name);
        for processor in &processors {
            let settings = Settings { quick: processor.software, ..Settings::default() };
            let mut trial = kernel.prepare(processor, &settings)?;
            group.throughput(Throughput::Elements(trial.items() as u64));
            group.bench_function(&processor.label, |bencher| {
                bencher.iter_custom(|repeats| trial.time(repeats as usize).expect(kernel.name));
            });
        }
    }
    criterion.final_summary();
    Ok(())
}
