//! Finding adapters, and opening each one once for the whole process.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use wgpu::{Adapter, DeviceType, InstanceFlags};

use super::Gpu;
use super::device::{Context, Request, lock};
use crate::backend::select::{Device, DeviceKind};
use crate::{Error, Result};

/// Best first. Some drivers crash if two instances are made at once, or if one is dropped at exit.
static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
    // By default a user's debug build would load the driver's slow validation layers too.
    let flags = if cfg!(test) { InstanceFlags::debugging() } else { InstanceFlags::empty() };
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        flags: flags.with_env(),
        // Refuse a buffer while there is still room for the driver's own needs.
        memory_budget_thresholds: wgpu::MemoryBudgetThresholds {
            for_resource_creation: Some(95),
            for_device_loss: None,
        },
        ..wgpu::InstanceDescriptor::new_without_display_handle_from_env()
    });
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    adapters.sort_by_key(|adapter| describe(adapter).kind);
    adapters
});

/// Devices that passed their test, by adapter. The lock also keeps two from being made at once.
static OPENED: Mutex<BTreeMap<usize, Arc<Context>>> = Mutex::new(BTreeMap::new());

pub fn devices() -> Vec<Device> {
    ADAPTERS.iter().map(describe).collect()
}

pub fn describe(adapter: &Adapter) -> Device {
    let info = adapter.get_info();
    Device {
        kind: match info.device_type {
            DeviceType::DiscreteGpu => DeviceKind::Discrete,
            DeviceType::IntegratedGpu | DeviceType::VirtualGpu => DeviceKind::Integrated,
            DeviceType::Other => DeviceKind::Unknown,
            DeviceType::Cpu => DeviceKind::Software,
        },
        api: format!("{:?}", info.backend),
        driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
        name: info.name,
    }
}

pub fn open(index: usize) -> Result<Gpu> {
    let adapter = adapter(index)?;
    let mut opened = lock(&OPENED);
    if let Some(context) = opened.get(&index).filter(|context| !context.is_lost()) {
        return Gpu::on(context.clone());
    }
    let gpu = start(adapter, Request::all_of(adapter))?;
    opened.insert(index, gpu.context.clone());
    Ok(gpu)
}

fn start(adapter: &Adapter, request: Request) -> Result<Gpu> {
    let gpu = Gpu::on(Arc::new(Context::new(adapter, request)?))?;
    gpu.probe()?;
    Ok(gpu)
}

/// A device of its own, which no other job shares.
#[cfg(test)]
pub fn open_privately(request: impl FnOnce(&Adapter) -> Request) -> Result<Gpu> {
    let (adapter, _one_at_a_time) = (adapter(0)?, lock(&OPENED));
    start(adapter, request(adapter))
}

fn adapter(index: usize) -> Result<&'static Adapter> {
    ADAPTERS.get(index).ok_or_else(|| match ADAPTERS.len() {
        0 => Error::Device(
            "no GPU adapter was found: install a Vulkan, Metal or DirectX 12 driver, or use the CPU back end"
                .into(),
        ),
        count => Error::Input(format!(
            "there is no adapter {index}: choose one from 0 to {}, as `spinfit devices` lists them",
            count - 1
        )),
    })
}
