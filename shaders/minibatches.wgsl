// A minibatch's two passes over one slab of rows. src/backend/cpu/minibatches.rs is its twin.
//
// Dense `cells` hold one column after another. Sparse ones hold where each row's entries start,
// then where each column's do, then the entries: pairs of an index and a value, by row and again by
// column.
//
// Invariant: a row of `changes` belongs to one invocation, and an entry of `sums` to one workgroup.
// Every invocation of `correlate` reaches `workgroup_sum`.

const BLOCK = 32u;

struct Args {
    rows: u32,
    columns: u32,
    // The batch is every `stride`-th block of this slab, from block `offset`.
    offset: u32,
    stride: u32,
    logistic: u32,
}

@group(0) @binding(0) var<storage> cells: array<u32>;
// Each row's linear predictor at the anchor.
@group(0) @binding(1) var<storage> predictors: array<f32>;
// The change since then in the intercept, and in each coefficient.
@group(0) @binding(2) var<storage> shift: array<f32>;
// The change in each row's fitted mean.
@group(0) @binding(3) var<storage, read_write> changes: array<f32>;
// The sum of those changes, and of their products with each column.
@group(0) @binding(4) var<storage, read_write> sums: array<f32>;

fn cell(index: u32) -> f32 {
    return bitcast<f32>(cells[index]);
}

fn batch_row(item: u32) -> u32 {
    return (call.args.offset + item / BLOCK * call.args.stride) * BLOCK + item % BLOCK;
}

fn logistic(x: f32) -> f32 {
    return 1.0 / (1.0 + exp(-clamp(x, -80.0, 80.0)));
}

// An invocation for each row of the batch.
@compute @workgroup_size(WORKGROUP)
fn predict(place: Place) {
    let args = call.args;
    let item = item_index(place);
    // The first test keeps the row's index from overflowing.
    if item / BLOCK > args.rows / BLOCK / args.stride || batch_row(item) >= args.rows {
        return;
    }
    let row = batch_row(item);
    var change = shift[0];
    if SPARSE == 1 {
        for (var entry = cells[row]; entry < cells[row + 1]; entry += 2) {
            change += shift[1 + cells[entry]] * cell(entry + 1);
        }
    } else {
        for (var column = 0u; column < args.columns; column++) {
            change += shift[1 + column] * cell(column * args.rows + row);
        }
    }
    if args.logistic == 1 {
        change = logistic(predictors[row] + change) - logistic(predictors[row]);
    }
    changes[row] = change;
}

// A workgroup for the intercept, and one for each column.
@compute @workgroup_size(WORKGROUP)
fn correlate(place: Place) {
    let args = call.args;
    let k = group_index(place);
    var sum = 0.0;
    if SPARSE == 1 && k > 0 {
        let end = cells[args.rows + k + 1];
        for (var entry = cells[args.rows + k] + 2 * place.local; entry < end; entry += 2 * WORKGROUP) {
            let row = cells[entry];
            if row / BLOCK % args.stride == args.offset {
                sum += changes[row] * cell(entry + 1);
            }
        }
    } else {
        for (var item = place.local; item / BLOCK <= args.rows / BLOCK / args.stride; item += WORKGROUP) {
            let row = batch_row(item);
            if row < args.rows {
                sum += changes[row] * select(cell((max(k, 1) - 1) * args.rows + row), 1.0, k == 0);
            }
        }
    }
    let total = workgroup_sum(place, vec4(sum)).x;
    if place.local == 0 {
        sums[k] += total;
    }
}
