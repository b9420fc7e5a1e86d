//! The wgpu back end: WGSL kernels over f32 vectors and bits that stay on the device.
//!
//! A kernel needs four things from here, and no wgpu. `iterate.rs` is a short example.
//!
//! - [`array::Array`] is typed device memory, and [`array::Slabs`] a table too long for one
//!   binding.
//! - [`kernel::Kernel`] names a shader. [`Gpu::bind`] gives it arrays, and the result is
//!   dispatched.
//! - [`layout::shared_structs`] declares its arguments, and tests them against the shader's.
//! - [`Gpu::read`] is the only wait. All else is queued, and runs in the order of the calls.
//!
//! After any failure on the device, every later call on that [`Gpu`] fails too, so nothing stale is
//! read.

mod adapters;
mod array;
mod device;
mod ising;
mod iterate;
mod kernel;
mod layout;
mod minibatches;
mod probe;
mod queue;
#[cfg(test)]
pub mod tests;

use std::sync::{Arc, Mutex};

pub use adapters::devices;

use self::array::Array;
use self::device::{Context, Profile};
use self::queue::Queue;
use super::penalty::Separable;
use super::space::{Space, State};
use crate::Result;

/// One job's queue of work on a device. Jobs share the device and its compiled kernels.
#[derive(Clone)]
pub struct Gpu {
    context: Arc<Context>,
    queue: Arc<Mutex<Queue>>,
}

impl Gpu {
    /// Opens the adapter with this index in [`devices`].
    pub fn open(index: usize) -> Result<Self> {
        adapters::open(index)
    }

    fn on(context: Arc<Context>) -> Result<Self> {
        Ok(Self { queue: Arc::new(Mutex::new(Queue::new(context.clone())?)), context })
    }

    fn profile(&self) -> &Profile {
        &self.context.profile
    }
}

impl Space for Gpu {
    type Vector = Array<f32>;
    type Iterate = iterate::GpuIterate;

    fn name(&self) -> String {
        self.context.name.clone()
    }

    fn upload(&self, values: &[f64]) -> Result<Array<f32>> {
        self.array(&narrow(values))
    }

    fn overwrite(&self, vector: &mut Array<f32>, values: &[f64]) -> Result<()> {
        self.write(vector, &narrow(values))
    }

    fn download(&self, vector: &Array<f32>) -> Result<Vec<f64>> {
        Ok(self.read(vector)?.into_iter().map(f64::from).collect())
    }

    fn iterate(&self, start: &State, rates: &[f64], penalty: &Separable) -> Result<Self::Iterate> {
        iterate::GpuIterate::new(self, start, rates, penalty)
    }
}

fn narrow(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}
