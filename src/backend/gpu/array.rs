//! Typed device memory.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use bytemuck::Pod;
use wgpu::BufferUsages;

use super::Gpu;
use crate::Result;

/// Elements on the device, in one binding. `T` is a whole number of 32-bit words.
pub struct Array<T> {
    buffer: wgpu::Buffer,
    length: usize,
    element: PhantomData<T>,
}

impl<T> Array<T> {
    pub fn len(&self) -> usize {
        self.length
    }
}

/// Lets arrays of any types stand in one list of bindings.
impl<T> Deref for Array<T> {
    type Target = wgpu::Buffer;

    fn deref(&self) -> &wgpu::Buffer {
        &self.buffer
    }
}

impl Gpu {
    pub fn zeros<T: Pod>(&self, length: usize) -> Result<Array<T>> {
        const { assert!(size_of::<T>().is_multiple_of(4)) };
        // A binding cannot be empty, and shaders may read words four at a time.
        let bytes = length.max(1).saturating_mul(size_of::<T>());
        let limit = self.profile().array_bytes;
        if bytes > limit {
            let cause =
                format!("holds at most {limit} bytes in one array, and this problem needs {bytes}");
            return Err(self.context.failure(cause));
        }
        self.enqueue(|queue| {
            queue.traffic.arrays += 1;
            let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
            let buffer = self.context.buffer(bytes.next_multiple_of(16), usage)?;
            Ok(Array { buffer, length, element: PhantomData })
        })
    }

    pub fn array<T: Pod>(&self, values: &[T]) -> Result<Array<T>> {
        let array = self.zeros(values.len())?;
        self.enqueue(|queue| queue.write(&array, bytemuck::cast_slice(values)))?;
        Ok(array)
    }

    /// Replaces the start of `array`. This ends a submission, so pass what changes often as
    /// arguments.
    pub fn write<T: Pod>(&self, array: &Array<T>, values: &[T]) -> Result<()> {
        self.enqueue(|queue| {
            queue.flush()?;
            queue.write(array, bytemuck::cast_slice(values))
        })
    }

    /// Waits for all the work so far.
    pub fn read<T: Pod>(&self, array: &Array<T>) -> Result<Vec<T>> {
        self.read_first(array, array.len())
    }

    pub fn read_first<T: Pod>(&self, array: &Array<T>, length: usize) -> Result<Vec<T>> {
        let mut values = bytemuck::zeroed_vec(length);
        self.enqueue(|queue| queue.read(array, bytemuck::cast_slice_mut(&mut values)))?;
        Ok(values)
    }

    /// A table of zeros with `width` elements in a row, and at most `most_rows` rows in a slab.
    pub fn slabs<T: Pod>(&self, rows: usize, width: usize, most_rows: usize) -> Result<Slabs<T>> {
        let fitting = self.profile().array_bytes / (width.max(1) * size_of::<T>());
        let height = fitting.min(most_rows).max(1);
        let slab = |start: usize| {
            let rows = start..rows.min(start + height);
            Ok(Slab { array: self.zeros(rows.len() * width)?, rows })
        };
        (0..rows).step_by(height).map(slab).collect()
    }
}

/// A table of any length, as consecutive ranges of whole rows that each fit in a binding.
pub type Slabs<T> = Vec<Slab<T>>;

pub struct Slab<T> {
    pub rows: Range<usize>,
    pub array: Array<T>,
}
