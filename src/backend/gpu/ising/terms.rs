//! A model's energy as segments of one site's terms, which is the form that every sampler reads.

use super::colouring::Neighbours;
use crate::Result;
use crate::backend::gpu::Gpu;
use crate::backend::gpu::array::Array;
use crate::backend::gpu::kernel::{Kernel, shader};
use crate::backend::gpu::layout::shared_structs;

pub const SET_TERMS: Kernel =
    Kernel { workgroup: 64, ..Kernel::new("set_terms", &[shader!("terms"), shader!("set_terms")]) };

/// Marks a link whose coupling enters its site's plain field, but whose product is not a term.
const FIELD_ONLY: u32 = 1 << 31;

shared_structs! {
    /// See `shaders/terms.wgsl`.
    #[wgsl(SET_TERMS, "Segment")]
    pub struct Segment {
        site: u32,
        leads: u32,
        first_link: u32,
        end_link: u32,
        first_quad: u32,
        /// Until the device sets it, the most that it can be.
        end_quad: u32,
        field: f32,
        aligned: f32,
    }
}

impl Segment {
    pub fn most_quads(&self) -> usize {
        (self.end_quad - self.first_quad) as usize
    }

    pub fn leads(&self) -> usize {
        self.leads as usize
    }
}

/// Lays out segments on the host.
pub struct Layout<'a> {
    neighbours: &'a Neighbours,
    pub segments: Vec<Segment>,
    links: Vec<[u32; 2]>,
    quads: usize,
}

impl<'a> Layout<'a> {
    pub fn new(neighbours: &'a Neighbours) -> Self {
        Self { neighbours, segments: Vec::new(), links: Vec::new(), quads: 0 }
    }

    /// How many segments a site takes, at `length` links each.
    pub fn count(&self, site: u32, length: usize) -> usize {
        self.neighbours[site as usize].len().div_ceil(length).max(1)
    }

    /// Adds a site's field, and its products with the neighbours that are `wanted`.
    pub fn push_site(&mut self, site: u32, length: usize, wanted: impl Fn(u32) -> bool) {
        let (neighbours, count) = (&self.neighbours[site as usize], self.count(site, length));
        let sites = self.neighbours.len() as u32;
        for part in 0..count {
            let (first_link, first_quad) = (self.links.len() as u32, self.quads as u32);
            let mut products = 0usize;
            for &(other, pair) in neighbours[part * length..].iter().take(length) {
                let is_term = wanted(other);
                products += usize::from(is_term);
                self.links.push([other, (sites + pair) | if is_term { 0 } else { FIELD_ONLY }]);
            }
            self.quads += products.div_ceil(4);
            self.segments.push(Segment {
                site,
                leads: if part == 0 { count as u32 } else { 0 },
                first_link,
                end_link: self.links.len() as u32,
                first_quad,
                end_quad: self.quads as u32,
                ..Segment::default()
            });
        }
    }

    /// Adds empty segments up to a multiple of `stride`.
    pub fn pad(&mut self, stride: usize) {
        self.segments.resize(self.segments.len().next_multiple_of(stride), Segment::default());
    }

    /// The terms, with all parameters zero.
    pub fn upload(mut self, gpu: &Gpu) -> Result<Terms> {
        self.segments.iter_mut().for_each(|segment| segment.end_quad = segment.first_quad);
        Ok(Terms {
            gpu: gpu.clone(),
            segments: gpu.array(&self.segments)?,
            links: gpu.array(&self.links)?,
            quads: gpu.zeros(self.quads)?,
        })
    }
}

pub struct Terms {
    gpu: Gpu,
    pub segments: Array<Segment>,
    links: Array<[u32; 2]>,
    pub quads: Array<[u32; 8]>,
}

impl Terms {
    pub fn set(&self, parameters: &Array<f32>, centres: &Array<f32>) -> Result<()> {
        let (reads, count) = ([&**parameters, centres, &self.links], self.segments.len());
        let kernel = self.gpu.bind(&SET_TERMS, &reads, &[&self.segments, &self.quads])?;
        kernel.dispatch(&(count as u32), count, 50 * (1 + self.links.len() / count.max(1)))
    }
}
