//! Batches dispatches into short submissions, and reads results back only if all of them ran.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use wgpu::{Buffer, BufferUsages, Features};

use super::Gpu;
use super::device::{Context, lock};
use super::kernel::{CALL_BYTES, Kernel, Pipeline, shader};
use crate::{Error, Result};

pub const RECEIPT: Kernel =
    Kernel { workgroup: 1, ..Kernel::new("receipt", &[shader!("receipt")]) };

/// Dispatches in one submission, at most.
const BATCH: usize = 256;
/// Submissions between two waits, at most. It bounds the memory that queued work holds.
const IN_FLIGHT: usize = 8;
/// Bytes in one transfer, at most.
const TRANSFER: usize = 4 << 20;
/// The start of the staging buffer holds the count of completed submissions.
const RECEIPT_BYTES: u64 = 16;
/// The alignment of uniform bindings that every adapter accepts.
const CALL_STRIDE: usize = 256;

#[derive(Clone)]
pub struct Dispatch {
    pub pipeline: Arc<Pipeline>,
    pub arrays: wgpu::BindGroup,
    pub call: [u8; CALL_BYTES],
    pub workgroups: u32,
}

/// What a job has asked of its device so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub arrays: usize,
    pub dispatches: usize,
    pub submissions: usize,
    pub waits: usize,
    pub bytes_written: usize,
    pub bytes_read: usize,
}

pub struct Queue {
    context: Arc<Context>,
    pending: Vec<Dispatch>,
    /// Operations in `pending`, for each lane of the device.
    operations: usize,
    in_flight: usize,
    /// Each dispatch's `call`, on a device without immediate data.
    calls: Option<(Buffer, wgpu::BindGroup)>,
    staging: Buffer,
    /// The device's own count of submissions, and the dispatch that adds to it.
    completed: Buffer,
    receipt: Dispatch,
    fault: Option<String>,
    pub traffic: Traffic,
}

impl Gpu {
    /// Works on the queue, unless something failed before. A failure now is remembered.
    pub(super) fn enqueue<T>(&self, work: impl FnOnce(&mut Queue) -> Result<T>) -> Result<T> {
        let mut queue = lock(&self.queue);
        if let Some(fault) = &queue.fault {
            return Err(Error::Device(fault.clone()));
        }
        work(&mut queue).inspect_err(|error| queue.fault = Some(error.to_string()))
    }
}

impl Context {
    pub fn buffer(&self, bytes: usize, usage: BufferUsages) -> Result<Buffer> {
        self.guarded(|device| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: bytes as u64,
                usage: usage | BufferUsages::COPY_DST,
                mapped_at_creation: false,
            })
        })
    }

    fn calls(&self) -> Result<(Buffer, wgpu::BindGroup)> {
        let buffer = self.buffer((BATCH + 1) * CALL_STRIDE, BufferUsages::UNIFORM)?;
        let size = wgpu::BufferSize::new(CALL_BYTES as u64);
        let resource =
            wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &buffer, offset: 0, size });
        let group = self.guarded(|device| {
            device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &self.call_layout(),
                entries: &[wgpu::BindGroupEntry { binding: 0, resource }],
            })
        })?;
        Ok((buffer, group))
    }
}

impl Queue {
    pub fn new(context: Arc<Context>) -> Result<Self> {
        let completed = context.buffer(4, BufferUsages::STORAGE | BufferUsages::COPY_SRC)?;
        let staging = TRANSFER.min(context.profile.array_bytes);
        Ok(Self {
            pending: Vec::new(),
            operations: 0,
            in_flight: 0,
            calls: (!context.has(Features::IMMEDIATES)).then(|| context.calls()).transpose()?,
            staging: context.buffer(staging, BufferUsages::MAP_READ)?,
            receipt: context.bind(&RECEIPT, &[], &[&completed])?,
            completed,
            fault: None,
            traffic: Traffic::default(),
            context,
        })
    }

    pub fn push(&mut self, dispatch: Dispatch, operations: usize) -> Result<()> {
        if self.pending.len() == BATCH
            || self.operations + operations > self.context.profile.patience
        {
            self.flush()?;
        }
        self.traffic.dispatches += 1;
        self.operations += operations;
        self.pending.push(dispatch);
        Ok(())
    }

    /// Submits the dispatches so far. wgpu puts a write before everything in the next submission,
    /// so those that should see the old contents must go first.
    pub fn flush(&mut self) -> Result<()> {
        if self.pending.is_empty() { Ok(()) } else { self.submit(|_| {}) }
    }

    pub fn write(&mut self, buffer: &Buffer, bytes: &[u8]) -> Result<()> {
        for (chunk, offset) in bytes.chunks(TRANSFER).zip((0..).step_by(TRANSFER)) {
            self.context.guarded(|_| self.context.queue.write_buffer(buffer, offset, chunk))?;
            // Each write holds staging memory until it has run, and running out of that loses the
            // device.
            let before = self.traffic.bytes_written;
            self.traffic.bytes_written += chunk.len();
            if self.traffic.bytes_written / TRANSFER > before / TRANSFER {
                self.submit(|_| {})?;
            }
        }
        Ok(())
    }

    /// Fills `bytes` from the start of `buffer`, after all the dispatches so far.
    pub fn read(&mut self, buffer: &Buffer, bytes: &mut [u8]) -> Result<()> {
        let (staging, completed) = (self.staging.clone(), self.completed.clone());
        let room = (staging.size() - RECEIPT_BYTES) as usize;
        for (chunk, offset) in bytes.chunks_mut(room).zip((0..).step_by(room)) {
            let length = chunk.len() as u64;
            self.submit(|encoder| {
                encoder.copy_buffer_to_buffer(buffer, offset, &staging, RECEIPT_BYTES, length);
                encoder.copy_buffer_to_buffer(&completed, 0, &staging, 0, 4);
            })?;
            let view = self.map(RECEIPT_BYTES + length)?;
            let complete = view[..4] == (self.traffic.submissions as u32).to_ne_bytes();
            chunk.copy_from_slice(&view[RECEIPT_BYTES as usize..]);
            drop(view);
            self.context.guarded(|_| staging.unmap())?;
            if !complete {
                return Err(self.context.failure("did not finish the work that it was given"));
            }
            self.traffic.bytes_read += chunk.len();
        }
        Ok(())
    }

    fn map(&mut self, bytes: u64) -> Result<wgpu::BufferView> {
        /// Another job's wait may have taken the callback, and be about to call it.
        const HANDOVER: Duration = Duration::from_secs(60);
        let (sender, mapped) = mpsc::channel();
        let report = move |outcome| _ = sender.send(outcome);
        self.context.guarded(|_| self.staging.map_async(wgpu::MapMode::Read, ..bytes, report))?;
        self.wait()?;
        let outcome = mapped.recv_timeout(HANDOVER).ok().and_then(Result::ok);
        let view = outcome.and_then(|()| self.staging.get_mapped_range(..bytes).ok());
        view.ok_or_else(|| self.context.failure("returned no results"))
    }

    fn wait(&mut self) -> Result<()> {
        self.in_flight = 0;
        self.traffic.waits += 1;
        self.context.wait()
    }

    /// Submits the dispatches, a receipt for them, and whatever `after` adds.
    fn submit(&mut self, after: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        self.pending.push(self.receipt.clone());
        let encoded = self.context.guarded(|device| {
            let mut encoder = device.create_command_encoder(&Default::default());
            self.encode(&mut encoder);
            after(&mut encoder);
            encoder.finish()
        })?;
        if self.in_flight == IN_FLIGHT {
            self.wait()?;
        }
        self.context.guarded(|_| self.context.queue.submit([encoded]))?;
        self.pending.clear();
        self.operations = 0;
        self.in_flight += 1;
        self.traffic.submissions += 1;
        Ok(())
    }

    fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        let mut calls = Vec::new();
        // wgpu puts a barrier between any two dispatches that share an array which one of them
        // writes.
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for dispatch in &self.pending {
            pass.set_pipeline(&dispatch.pipeline.compiled);
            pass.set_bind_group(0, &dispatch.arrays, &[]);
            if let Some((_, group)) = &self.calls {
                pass.set_bind_group(1, group, &[calls.len() as u32]);
                calls.extend(dispatch.call);
                calls.resize(calls.len().next_multiple_of(CALL_STRIDE), 0);
            } else {
                pass.set_immediates(0, &dispatch.call);
            }
            pass.dispatch_workgroups(dispatch.workgroups, 1, 1);
        }
        if let Some((buffer, _)) = &self.calls {
            self.context.queue.write_buffer(buffer, 0, &calls);
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Drivers may crash if the process ends while they work. Nobody is left to tell of a
        // failure.
        if self.in_flight > 0 {
            _ = self.wait();
        }
        log::debug!("{}: {:?}", self.context.name, self.traffic);
    }
}
