//! Choosing a program's pools and groups.

use std::time::Duration;

use fastrand::Rng;
use forkpool::Priority;

use crate::common::{HOUR, MODES};
use crate::dialect::Dialect;
use crate::program::{GroupPlan, Pool, PoolPlan};

pub fn pools(random: &mut Rng, dialect: Dialect) -> Vec<PoolPlan> {
    let mut pools = vec![plan(random)];
    if dialect == Dialect::LoneWorker {
        pools[0].workers = 1;
        return pools;
    }
    let has_groups = !dialect.runs_on_rayon() && random.bool();
    for _ in 0..random.usize(1..=2 + usize::from(has_groups)) {
        let is_group = has_groups && random.u8(..4) > 0;
        pools.push(match is_group {
            true => group_plan(random, &pools),
            false => plan(random),
        });
    }
    pools
}

fn plan(random: &mut Rng) -> PoolPlan {
    let workers = match random.u8(..40) {
        0 => 64,
        _ => pick(random, &[1, 1, 2, 2, 8]),
    };
    let brief = Duration::from_micros(200);
    PoolPlan {
        workers,
        publishing: pick(random, &MODES),
        keep_alive: pick(random, &[None, None, Some(brief), Some(HOUR)]),
        caller_joins: random.bool(),
        group: None,
    }
}

fn group_plan(random: &mut Rng, earlier: &[PoolPlan]) -> PoolPlan {
    let any = random.usize(..earlier.len());
    let pool = earlier[any].group.map_or(Pool(any), |group| group.pool);
    let (plan, max_workers) = (
        earlier[pool.0],
        pick(random, &[None, None, Some(1), Some(3)]),
    );
    PoolPlan {
        workers: plan.workers.min(max_workers.unwrap_or(usize::MAX)),
        caller_joins: false,
        group: Some(GroupPlan {
            pool,
            priority: pick(random, &[Priority::Low, Priority::Normal, Priority::High]),
            max_workers,
        }),
        ..plan
    }
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}
