//! Devices for the shared kernel tests, and the tests of what only this back end has.

use std::sync::{Arc, OnceLock};

use wgpu::{Features, Limits};

use super::Gpu;
use super::adapters::open_privately;
use super::device::{Context, Request};
use crate::backend::DeviceKind;

/// `None` only if the user has opted out: a missing adapter fails the test.
fn unless_skipped(open: impl FnOnce() -> crate::Result<Gpu>) -> Option<Gpu> {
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
