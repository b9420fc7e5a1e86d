// Turns centred parameters into plain fields and packed nonzero couplings, so that samplers never
// visit the listed pairs that are at zero.
//
// Invariant: an invocation writes one segment, and quads that belong to that segment alone.

struct Args {
    segments: u32,
}

// A listed pair, seen from one of its sites.
struct Link {
    neighbour: u32,
    // The index of the pair's parameter, with FIELD_ONLY added if its product is not among the
    // terms.
    parameter: u32,
}

const FIELD_ONLY = 1u << 31;

@group(0) @binding(0) var<storage> parameters: array<f32>;
@group(0) @binding(1) var<storage> centres: array<f32>;
@group(0) @binding(2) var<storage> links: array<Link>;
@group(0) @binding(3) var<storage, read_write> segments: array<Segment>;
@group(0) @binding(4) var<storage, read_write> quads: array<Quad>;

@compute @workgroup_size(WORKGROUP)
fn main(place: Place) {
    let index = item_index(place);
    if index >= call.args.segments {
        return;
    }
    let segment = segments[index];
    let padding = Quad(vec4(segment.site), vec4f());
    var field = select(0.0, parameters[segment.site], segment.leads > 0);
    var couplings = 0.0;
    var quad = padding;
    var kept = 0u;
    for (var k = segment.first_link; k < segment.end_link; k++) {
        let link = links[k];
        let coupling = parameters[link.parameter & ~FIELD_ONLY];
        if coupling == 0.0 {
            continue;
        }
        field -= coupling * centres[link.neighbour];
        if link.parameter < FIELD_ONLY {
            couplings += coupling;
            quad = Quad(vec4(link.neighbour, quad.neighbours.xyz), vec4(coupling, quad.couplings.xyz));
            kept++;
            if kept % 4 == 0 {
                quads[segment.first_quad + kept / 4 - 1] = quad;
                quad = padding;
            }
        }
    }
    if kept % 4 != 0 {
        quads[segment.first_quad + kept / 4] = quad;
    }
    segments[index].end_quad = segment.first_quad + (kept + 3) / 4;
    segments[index].field = field;
    segments[index].aligned = field + couplings;
}
