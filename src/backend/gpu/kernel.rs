//! Shaders: putting their source together, compiling it once, and dispatching it at any size.

use std::sync::Arc;

use bytemuck::Pod;
use wgpu::{BindingType, BufferBindingType, Features};

use super::Gpu;
use super::device::{Context, lock};
use super::queue::Dispatch;
use crate::Result;

/// The size of `Call` in `prelude.wgsl`, at most: the immediate data that every adapter with any
/// has.
pub const CALL_BYTES: usize = 128;
const ARGS_OFFSET: usize = 16;

/// The text of a file in `shaders/`.
macro_rules! shader {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl"))
    };
}
pub(super) use shader;

/// An entry point in WGSL, which is compiled after `shaders/prelude.wgsl`.
///
/// The source defines `struct Args`, and finds its value in `call.args`. Its arrays are in group 0,
/// numbered from 0, those that it only reads first. Workgroup memory starts undefined.
#[derive(Clone, Copy)]
pub struct Kernel {
    /// Unique among kernels.
    pub name: &'static str,
    pub sources: &'static [&'static str],
    pub entry: &'static str,
    /// `WORKGROUP` in the source: a power of two, at most 256.
    pub workgroup: usize,
    /// A `u32` constant for the source. Each value is compiled separately.
    pub constant: Option<(&'static str, usize)>,
}

/// What tells one compiled kernel from another.
pub type Variant = (&'static str, Option<(&'static str, usize)>);

impl Kernel {
    /// The entry point `main`, in workgroups of 256.
    pub const fn new(name: &'static str, sources: &'static [&'static str]) -> Self {
        Self { name, sources, entry: "main", workgroup: 256, constant: None }
    }

    /// With another value of its constant.
    pub fn with(self, value: usize) -> Self {
        Self { constant: self.constant.map(|(name, _)| (name, value)), ..self }
    }

    pub fn source(&self, features: Features) -> String {
        let constants = self.constant.into_iter().chain([("WORKGROUP", self.workgroup)]);
        let mut source: String =
            constants.map(|(name, value)| format!("const {name} = {value}u;\n")).collect();
        source += match features.contains(Features::IMMEDIATES) {
            true => "var<immediate> call: Call;\n",
            false => "@group(1) @binding(0) var<uniform> call: Call;\n",
        };
        source += match features.contains(Features::SUBGROUP) {
            true => shader!("sum_subgroups"),
            false => shader!("sum_portable"),
        };
        source + shader!("prelude") + &self.sources.concat()
    }
}

pub struct Pipeline {
    pub compiled: wgpu::ComputePipeline,
    arrays: wgpu::BindGroupLayout,
}

impl Context {
    /// The layout of `call`, on a device without immediate data.
    pub fn call_layout(&self) -> wgpu::BindGroupLayout {
        self.layout([BufferBindingType::Uniform])
    }

    fn layout(&self, types: impl IntoIterator<Item = BufferBindingType>) -> wgpu::BindGroupLayout {
        let entry = |(ty, binding)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: BindingType::Buffer {
                ty,
                has_dynamic_offset: ty == BufferBindingType::Uniform,
                min_binding_size: None,
            },
            count: None,
        };
        let entries: Vec<_> = types.into_iter().zip(0..).map(entry).collect();
        self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries,
        })
    }

    fn compile(&self, kernel: &Kernel, reads: usize, writes: usize) -> Result<Pipeline> {
        self.guarded(|device| {
            let label = Some(kernel.name);
            let source = wgpu::ShaderSource::Wgsl(kernel.source(device.features()).into());
            let module =
                device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source });
            let storage = |index| BufferBindingType::Storage { read_only: index < reads };
            let arrays = self.layout((0..reads + writes).map(storage));
            let (groups, immediate_size): (&[_], _) = match self.has(Features::IMMEDIATES) {
                true => (&[Some(&arrays)], CALL_BYTES as u32),
                false => (&[Some(&arrays), Some(&self.call_layout())], 0),
            };
            let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label,
                bind_group_layouts: groups,
                immediate_size,
            });
            let compiled = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&layout),
                module: &module,
                entry_point: Some(kernel.entry),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            });
            Pipeline { compiled, arrays }
        })
    }

    /// One workgroup of `kernel` on these arrays.
    pub fn bind(
        &self,
        kernel: &Kernel,
        reads: &[&wgpu::Buffer],
        writes: &[&wgpu::Buffer],
    ) -> Result<Dispatch> {
        let pipeline = {
            let (mut pipelines, variant) = (lock(&self.pipelines), (kernel.name, kernel.constant));
            if let std::collections::hash_map::Entry::Vacant(slot) = pipelines.entry(variant) {
                slot.insert(Arc::new(self.compile(kernel, reads.len(), writes.len())?));
            }
            pipelines[&variant].clone()
        };
        let entries: Vec<_> = (reads.iter().chain(writes).zip(0..))
            .map(|(buffer, binding)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            })
            .collect();
        let arrays = self.guarded(|device| {
            device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: Some(kernel.name),
                layout: &pipeline.arrays,
                entries: &entries,
            })
        })?;
        Ok(Dispatch { pipeline, arrays, call: [0; CALL_BYTES], workgroups: 1 })
    }
}

/// A kernel with its arrays, which it keeps alive. It may be kept, and dispatched any number of
/// times.
pub struct Bound {
    gpu: Gpu,
    template: Dispatch,
    workgroup: usize,
}

impl Gpu {
    /// Binds the arrays that `kernel` only reads, and then those that it writes: at most eight in
    /// all.
    pub fn bind(
        &self,
        kernel: &Kernel,
        reads: &[&wgpu::Buffer],
        writes: &[&wgpu::Buffer],
    ) -> Result<Bound> {
        let template = self.enqueue(|_| self.context.bind(kernel, reads, writes))?;
        Ok(Bound { gpu: self.clone(), template, workgroup: kernel.workgroup })
    }
}

impl Bound {
    /// Queues `invocations`, rounded up to whole workgroups, that take about `operations` each.
    ///
    /// The work is cut into ranges of workgroups to suit the device's limit and its watchdog.
    /// Keeping one invocation's loops within `Profile::passes` is up to the caller.
    pub fn dispatch<A: Pod>(&self, args: &A, invocations: usize, operations: usize) -> Result<()> {
        const { assert!(ARGS_OFFSET + size_of::<A>() <= CALL_BYTES) };
        let profile = self.gpu.profile();
        let (total, wave) =
            (invocations.div_ceil(self.workgroup), profile.lanes.div_ceil(self.workgroup));
        let waves = (profile.patience / operations.max(1)).max(1);
        let stride = wave.saturating_mul(waves).min(profile.workgroups);
        self.gpu.enqueue(|queue| {
            for first in (0..total).step_by(stride) {
                let workgroups = stride.min(total - first);
                let mut dispatch =
                    Dispatch { workgroups: workgroups as u32, ..self.template.clone() };
                dispatch.call[..4].copy_from_slice(&(first as u32).to_ne_bytes());
                dispatch.call[ARGS_OFFSET..][..size_of::<A>()]
                    .copy_from_slice(bytemuck::bytes_of(args));
                queue.push(dispatch, workgroups.div_ceil(wave) * operations)?;
            }
            Ok(())
        })
    }
}
