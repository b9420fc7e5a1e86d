//! Devices for the shared kernel tests, and the tests of what only this back end has.

mod faults;
mod shaders;
mod sizes;
mod traffic;

use std::sync::{Arc, Mutex, OnceLock};

use wgpu::{Features, Limits};

use super::Gpu;
use super::adapters::open_privately;
use super::device::{Context, Request, lock};
use crate::backend::DeviceKind;

/// Every warning and error that has been logged.
struct Complaints(Mutex<Vec<String>>);

static COMPLAINTS: Complaints = Complaints(Mutex::new(Vec::new()));

impl log::Log for Complaints {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.level() <= log::Level::Warn
    }

    fn log(&self, record: &log::Record) {
        lock(&self.0).push(record.args().to_string());
    }

    fn flush(&self) {}
}

fn complaints(about: &str) -> Vec<String> {
    lock(&COMPLAINTS.0).iter().filter(|line| line.contains(about)).cloned().collect()
}

/// Runs `check`, and fails if Vulkan's validation layers have objected to anything. They are
/// loaded if they are installed.
pub fn validated(
    gpu: Option<Gpu>,
    check: impl FnOnce(&Gpu) -> crate::Result<()>,
) -> crate::Result<()> {
    gpu.map_or(Ok(()), |gpu| check(&gpu))?;
    // Layers that are older than WGSL, or than the driver, do not know their identifiers.
    let too_old = ["Invalid source language", "unknown VkStructureType"];
    let mut reports = complaints("VALIDATION [");
    reports.retain(|report| !too_old.iter().any(|words| report.contains(words)));
    assert_eq!(reports, [""; 0]);
    Ok(())
}

/// `None` only if the user has opted out: a missing adapter fails the test.
fn unless_skipped(open: impl FnOnce() -> crate::Result<Gpu>) -> Option<Gpu> {
    if log::set_logger(&COMPLAINTS).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
    let skip = std::env::var_os("SPINFIT_SKIP_GPU").is_some_and(|value| value == "1");
    (!skip).then(|| open().expect("set SPINFIT_SKIP_GPU=1 to skip the tests that need an adapter"))
}

/// A new job on a device that is opened once, so that its kernels are compiled once.
fn shared(
    device: &OnceLock<Option<Arc<Context>>>,
    request: fn(&wgpu::Adapter) -> Request,
) -> Option<Gpu> {
    let context =
        device.get_or_init(|| unless_skipped(|| open_privately(request)).map(|gpu| gpu.context));
    context.clone().map(|context| Gpu::on(context).unwrap())
}

/// The first adapter, as a user gets it.
pub fn native() -> Option<Gpu> {
    unless_skipped(|| Gpu::open(0))
}

/// WebGPU's default limits and no optional feature, with the strategies of a large card.
pub fn webgpu_defaults() -> Option<Gpu> {
    static DEVICE: OnceLock<Option<Arc<Context>>> = OnceLock::new();
    shared(&DEVICE, |_| Request::new(DeviceKind::Discrete, Features::empty(), Limits::default()))
}

/// Limits so low that every table is in slabs and every dispatch is cut. wgpu enforces them.
fn cramped(adapter: &wgpu::Adapter) -> Request {
    let limits = Limits {
        max_storage_buffer_binding_size: 1 << 16,
        max_compute_workgroups_per_dimension: 29,
        ..Limits::default()
    };
    let mut request = Request::new(DeviceKind::Discrete, Features::empty(), limits);
    let native = Request::all_of(adapter);
    (request.features, request.limits.max_immediate_size) =
        (native.features, native.limits.max_immediate_size);
    (request.profile.passes, request.profile.patience) = (200, 8000);
    request
}

pub fn cramped_resident() -> Option<Gpu> {
    static DEVICE: OnceLock<Option<Arc<Context>>> = OnceLock::new();
    shared(&DEVICE, cramped)
}

/// As if no model fitted in workgroup memory.
pub fn cramped_wide() -> Option<Gpu> {
    static DEVICE: OnceLock<Option<Arc<Context>>> = OnceLock::new();
    shared(&DEVICE, |adapter| {
        let mut request = cramped(adapter);
        request.profile.workgroup_bytes = 0;
        request
    })
}
