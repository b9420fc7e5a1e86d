// The proximal step that `Move` in src/backend/space.rs defines. src/backend/cpu/iterate.rs is its
// twin.
//
// Invariant: a coordinate belongs to one invocation, and an entry of `motion` to one workgroup.
// Every invocation reaches `workgroup_sum`.

struct Args {
    step: f32,
    prox_step: f32,
    limit: f32,
    momentum: f32,
    average_weight: f32,
    // WGSL has no way to write one.
    nan: f32,
    coordinates: u32,
    invocations: u32,
    // Nonzero to add to `motion`, zero to replace it.
    accumulate: u32,
}

struct Setting {
    rate: f32,
    l1: f32,
    ridge: f32,
    lower: f32,
    upper: f32,
}

// Each is a point and a subgradient.
struct States {
    current: vec2f,
    average: vec2f,
}

@group(0) @binding(0) var<storage> settings: array<Setting>;
@group(0) @binding(1) var<storage> gradient: array<f32>;
@group(0) @binding(2) var<storage, read_write> states: array<States>;
@group(0) @binding(3) var<storage, read_write> lookahead: array<f32>;
@group(0) @binding(4) var<storage, read_write> directions: array<f32>;
// Size, persistence, descent, and how many coordinates were not finite.
@group(0) @binding(5) var<storage, read_write> motion: array<vec4f>;

// The prox of `moved + reach * pull` with step `reach`, and the subgradient there. That sum is
// never formed: `reach * pull` can dwarf `moved`, and away from zero the threshold cancels it.
fn prox(moved: f32, pull: f32, reach: f32, setting: Setting) -> vec2f {
    let pull_at_zero = moved / reach + pull;
    if abs(pull_at_zero) <= setting.l1 {
        return vec2(0.0, pull_at_zero);
    }
    let slope = sign(pull_at_zero) * setting.l1;
    let next = (moved + reach * (pull - slope)) / (1.0 + reach * setting.ridge);
    return vec2(next, slope + setting.ridge * next);
}

// Moves one coordinate, and returns its part of the motion.
fn advance(k: u32) -> vec4f {
    let args = call.args;
    let setting = settings[k];
    let before = states[k];
    let start = lookahead[k];

    let push = args.step * setting.rate * (gradient[k] + before.current.y);
    let moved = start - clamp(push, -args.limit, args.limit);
    let reach = args.prox_step * setting.rate;
    var next = prox(moved, before.current.y, reach, setting);
    // The limit, the threshold and the box would each hide a NaN.
    let finite = all_finite(vec4(gradient[k], start, push, next.x));
    let boxed = clamp(next.x, setting.lower, setting.upper);
    if boxed != next.x {
        next = vec2(boxed, before.current.y + (moved - boxed) / reach);
    }
    next = select(vec2(args.nan), next, finite);

    let direction = (next.x - start) / args.step;
    let travel = next.x - before.current.x;
    let products = vec3(direction, directions[k], travel) * (direction / setting.rate);
    let average = before.average + (next - before.average) * args.average_weight;
    states[k] = States(next, select(before.average, average, args.average_weight > 0.0));
    lookahead[k] = next.x + args.momentum * travel;
    directions[k] = direction;
    return vec4(products, f32(!finite));
}

@compute @workgroup_size(WORKGROUP)
fn main(place: Place) {
    var sums = vec4f();
    for (var k = item_index(place); k < call.args.coordinates; k += call.args.invocations) {
        sums += advance(k);
    }
    sums = workgroup_sum(place, sums);
    if place.local == 0 {
        let group = group_index(place);
        motion[group] = sums + select(vec4f(), motion[group], call.args.accumulate != 0);
    }
}
