//! An opened device: how large it is taken to be, and how its failures become errors.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use wgpu::{ErrorFilter, Features};

use super::adapters::describe;
use super::kernel::{CALL_BYTES, Pipeline, Variant};
use crate::backend::select::DeviceKind;
use crate::{Error, Result};

/// The sizes at which work is split.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// Invocations that keep the device busy. No API reports this, so it goes by the kind of
    /// adapter.
    pub lanes: usize,
    /// The fewest invocations that are worth a dispatch of their own, when the alternative is a
    /// barrier.
    pub wide_tasks: usize,
    /// Operations that each lane may run in one submission, far inside a display's watchdog.
    pub patience: usize,
    /// The most loop passes that a kernel may ask of one invocation, counting one more for each
    /// loop entered. Mesa 22's lavapipe silently ends all loops after 65,535.
    pub passes: usize,
    /// The largest array.
    pub array_bytes: usize,
    pub workgroup_bytes: usize,
    /// The most workgroups in one dispatch.
    pub workgroups: usize,
}

/// What to ask of an adapter.
pub struct Request {
    pub features: Features,
    pub limits: wgpu::Limits,
    pub profile: Profile,
}

impl Request {
    pub fn all_of(adapter: &wgpu::Adapter) -> Self {
        let mut features = adapter.features() & (Features::SUBGROUP | Features::IMMEDIATES);
        if (adapter.limits().max_immediate_size as usize) < CALL_BYTES {
            features.remove(Features::IMMEDIATES);
        }
        Self::new(describe(adapter).kind, features, adapter.limits())
    }

    pub fn new(kind: DeviceKind, features: Features, limits: wgpu::Limits) -> Self {
        let (lanes, patience) = match kind {
            DeviceKind::Discrete => (1 << 16, 1 << 20),
            DeviceKind::Integrated | DeviceKind::Unknown => (1 << 13, 1 << 20),
            DeviceKind::Software => (1 << 6, 1 << 24),
        };
        // Shaders index with 32 bits, and some drivers take the offsets as signed.
        let bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        let profile = Profile {
            lanes,
            // Barriers are emulated in software, at a far higher cost than dispatches.
            wide_tasks: if kind == DeviceKind::Software { 0 } else { lanes },
            patience,
            passes: 60_000,
            array_bytes: bytes.min(i32::MAX as u64) as usize / 16 * 16,
            workgroup_bytes: limits.max_compute_workgroup_storage_size as usize,
            workgroups: limits.max_compute_workgroups_per_dimension as usize,
        };
        Self { features, limits, profile }
    }
}

pub struct Context {
    pub name: String,
    pub profile: Profile,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub pipelines: Mutex<HashMap<Variant, Arc<Pipeline>>>,
    /// Why the device can no longer be used.
    lost: Arc<OnceLock<String>>,
}

impl Context {
    pub fn new(adapter: &wgpu::Adapter, request: Request) -> Result<Self> {
        let name = describe(adapter).to_string();
        let descriptor = wgpu::DeviceDescriptor {
            required_features: request.features,
            required_limits: request.limits,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|cause| Error::Device(format!("cannot open {name}: {cause}")))?;

        let lost = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (lost.clone(), lost.clone());
        device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| format!("{reason:?} {message}").trim().to_owned());
        });
        // wgpu's own handler panics.
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            on_error.get_or_init(|| error.to_string());
        }));
        Ok(Self {
            name,
            profile: request.profile,
            device,
            queue,
            pipelines: Mutex::default(),
            lost,
        })
    }

    pub fn has(&self, feature: Features) -> bool {
        self.device.features().contains(feature)
    }

    pub fn is_lost(&self) -> bool {
        self.lost.get().is_some()
    }

    pub fn failure(&self, cause: impl Display) -> Error {
        Error::Device(match self.lost.get() {
            Some(reason) => {
                format!("{} was lost ({reason}): try again, or use the CPU back end", self.name)
            }
            None => format!("{} {cause}: use the CPU back end, or another adapter", self.name),
        })
    }

    /// Makes wgpu calls, and returns any error that they raise.
    pub fn guarded<T>(&self, calls: impl FnOnce(&wgpu::Device) -> T) -> Result<T> {
        let [validation, internal, memory] =
            [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
                .map(|filter| self.device.push_error_scope(filter));
        let value = calls(&self.device);
        let errors = [memory, internal, validation].map(|scope| pollster::block_on(scope.pop()));
        match errors.into_iter().flatten().next() {
            Some(wgpu::Error::OutOfMemory { .. }) => Err(self.failure("is out of memory")),
            Some(error) => Err(self.failure(format!("failed ({})", error.to_string().trim()))),
            None if self.is_lost() => Err(self.failure("was lost")),
            None => Ok(value),
        }
    }

    /// Waits for all that has been submitted.
    pub fn wait(&self) -> Result<()> {
        // `wgpu::Device::poll` panics on the errors that the layer below it returns.
        let core = self.device.as_core().ok_or_else(|| self.failure("is not a native device"))?;
        match core.poll(wgpu::wgt::PollType::wait_indefinitely()) {
            Ok(_) if !self.is_lost() => Ok(()),
            Ok(_) => Err(self.failure("was lost")),
            Err(cause) => Err(self.failure(format!("failed ({cause})"))),
        }
    }
}

/// Nothing here is left half changed by a panic, so one job's panic need not spread to the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
