//! The proximal step on the device, in f32.

use super::array::Array;
use super::kernel::{Bound, Kernel, shader};
use super::layout::shared_structs;
use super::{Gpu, narrow};
use crate::Result;
use crate::backend::penalty::Separable;
use crate::backend::space::{Iterate, Motion, Move, State};

pub const STEP: Kernel = Kernel::new("step", &[shader!("step")]);

/// Each workgroup keeps its own part of the motion, so this bounds the readback.
const MOST_WORKGROUPS: usize = 1024;

shared_structs! {
    #[wgsl(STEP, "Args")]
    struct Args {
        step: f32,
        prox_step: f32,
        limit: f32,
        momentum: f32,
        average_weight: f32,
        nan: f32,
        coordinates: u32,
        invocations: u32,
        accumulate: u32,
    }

    #[wgsl(STEP, "Setting")]
    struct Setting {
        rate: f32,
        l1: f32,
        ridge: f32,
        lower: f32,
        upper: f32,
    }

    /// Each is a point and a subgradient.
    #[wgsl(STEP, "States")]
    struct States {
        current: [f32; 2],
        average: [f32; 2],
    }
}

pub struct GpuIterate {
    gpu: Gpu,
    step: Bound,
    gradient: Array<f32>,
    states: Array<States>,
    lookahead: Array<f32>,
    directions: Array<f32>,
    motion: Array<[f32; 4]>,
    /// Whether `motion` holds steps that have not been reported.
    moved: bool,
}

/// Shaders may assume that no float is infinite.
fn bounded(value: f64) -> f32 {
    (value as f32).clamp(f32::MIN, f32::MAX)
}

impl GpuIterate {
    pub fn new(gpu: &Gpu, start: &State, rates: &[f64], penalty: &Separable) -> Result<Self> {
        let length = rates.len();
        let setting = |k: usize| Setting {
            rate: bounded(rates[k]),
            l1: bounded(penalty.l1[k]),
            ridge: bounded(penalty.ridge[k]),
            lower: bounded(penalty.bounds_of(k)[0]),
            upper: bounded(penalty.bounds_of(k)[1]),
        };
        let settings = gpu.array(&(0..length).map(setting).collect::<Vec<_>>())?;
        let (gradient, states) = (gpu.zeros(length)?, gpu.zeros(length)?);
        let (lookahead, directions) = (gpu.zeros(length)?, gpu.zeros(length)?);
        let motion = gpu.zeros(length.div_ceil(STEP.workgroup).min(MOST_WORKGROUPS))?;
        let step =
            gpu.bind(&STEP, &[&settings, &gradient], &[&states, &lookahead, &directions, &motion])?;
        let mut iterate = Self {
            gpu: gpu.clone(),
            step,
            gradient,
            states,
            lookahead,
            directions,
            motion,
            moved: false,
        };
        iterate.reset(start)?;
        Ok(iterate)
    }

    fn state(&self, part: impl Fn(&States) -> [f32; 2]) -> Result<State> {
        let states = self.gpu.read(&self.states)?;
        let (point, subgradient) =
            states.iter().map(|states| part(states).map(f64::from).into()).unzip();
        Ok(State { point, subgradient })
    }
}

impl Iterate for GpuIterate {
    type Vector = Array<f32>;

    fn operands(&mut self) -> (&Array<f32>, &mut Array<f32>) {
        (&self.lookahead, &mut self.gradient)
    }

    fn step(&mut self, scalars: &Move) -> Result<()> {
        let invocations = self.motion.len() * STEP.workgroup;
        let args = Args {
            step: scalars.step as f32,
            prox_step: scalars.prox_step as f32,
            limit: bounded(scalars.limit),
            momentum: scalars.momentum as f32,
            average_weight: scalars.average_weight as f32,
            nan: f32::NAN,
            coordinates: self.states.len() as u32,
            invocations: invocations as u32,
            accumulate: std::mem::replace(&mut self.moved, true).into(),
        };
        self.step.dispatch(&args, invocations, 200 * self.states.len().div_ceil(invocations.max(1)))
    }

    fn motion(&mut self) -> Result<Motion> {
        let mut motion = Motion::default();
        if std::mem::take(&mut self.moved) {
            for [size, persistence, descent, faults] in self.gpu.read(&self.motion)? {
                motion.size += if faults == 0.0 { f64::from(size) } else { f64::NAN };
                motion.persistence += f64::from(persistence);
                motion.descent += f64::from(descent);
            }
        }
        Ok(motion)
    }

    fn current(&self) -> Result<State> {
        self.state(|states| states.current)
    }

    fn average(&self) -> Result<State> {
        self.state(|states| states.average)
    }

    fn reset(&mut self, state: &State) -> Result<()> {
        let at_rest = |(&point, &pull): (&f64, &f64)| {
            let current = [point as f32, pull as f32];
            States { current, average: current }
        };
        let states: Vec<_> = state.point.iter().zip(&state.subgradient).map(at_rest).collect();
        self.moved = false;
        self.gpu.write(&self.states, &states)?;
        self.gpu.write(&self.lookahead, &narrow(&state.point))?;
        self.gpu.write(&self.directions, &vec![0.0; states.len()])
    }
}
