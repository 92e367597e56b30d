//! Measures the stack that one level of nested waits takes on a worker, and fails beyond a limit.

use std::cell::Cell;
use std::hint::black_box;
use std::process::ExitCode;

use forkpool::ThreadPool;

const LIMIT: usize = 512;
const LEVELS: usize = 200;

thread_local! {
    static LAST_LEVEL: Cell<Option<usize>> = const { Cell::new(None) };
    static LEVELS_SEEN: Cell<usize> = const { Cell::new(0) };
    static LARGEST_STEP: Cell<usize> = const { Cell::new(0) };
}

/// Notes how far the stack has grown since this thread's last level. The outermost scope also holds what all
/// inside it share, once, and is left out.
#[inline(never)]
fn mark_level() {
    let local = 0_u8;
    let here = std::ptr::from_ref(black_box(&local)).addr();
    let is_nested = LEVELS_SEEN.replace(LEVELS_SEEN.get() + 1) > 1;
    if let Some(last) = LAST_LEVEL.replace(Some(here)).filter(|_| is_nested) {
        LARGEST_STEP.set(LARGEST_STEP.get().max(last.abs_diff(here)));
    }
}

macro_rules! nested_scopes {
    ($scope:ident, $spawn:ident) => {{
        #[inline(never)]
        fn nest(levels: usize) {
            mark_level();
            if levels > 0 {
                forkpool::$scope(|scope| scope.$spawn(move |_| nest(levels - 1)));
            }
        }
        (stringify!($scope), bytes_per_level(|_, _| nest(LEVELS)))
    }};
}

#[inline(never)]
fn call_each_other(here: &ThreadPool, there: &ThreadPool, levels: usize) {
    mark_level();
    if levels > 0 {
        there.install(move || call_each_other(there, here, levels - 1));
    }
}

/// Runs `nest` on the only worker of the first pool.
fn bytes_per_level(nest: fn(&ThreadPool, &ThreadPool)) -> usize {
    let [here, there] = [(); 2].map(|()| ThreadPool::builder().num_threads(1).build().unwrap());
    here.install(|| {
        nest(&here, &there);
        LARGEST_STEP.get()
    })
}

fn main() -> ExitCode {
    let between_pools = bytes_per_level(|here, there| call_each_other(here, there, LEVELS));
    let figures = [
        nested_scopes!(scope, spawn),
        nested_scopes!(scope_fifo, spawn_fifo),
        nested_scopes!(in_place_scope, spawn),
        nested_scopes!(in_place_scope_fifo, spawn_fifo),
        ("pools that call each other", between_pools),
    ];
    for (name, bytes) in figures {
        println!("{name}: {bytes} bytes a level, of at most {LIMIT}");
    }
    let all_fit = figures.iter().all(|(_, bytes)| (1..=LIMIT).contains(bytes));
    ExitCode::from(u8::from(!all_fit))
}
