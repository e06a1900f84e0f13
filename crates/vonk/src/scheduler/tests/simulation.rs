//! Random DAGs under random failures, with the scheduler's invariants checked after every step.

use std::collections::BTreeSet;

use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use vonk_events::{Event, RddId};

use super::Cluster;
use crate::backend::ExecutorReport;
use crate::scheduler::SchedulerEvent;

#[test]
fn ten_thousand_random_dags_keep_every_invariant() {
    let (mut succeeded, mut failed) = (0, 0);
    for seed in 0..10_000 {
        let run = std::panic::catch_unwind(|| simulate(&mut Random::seed_from_u64(seed)));
        let (good, bad) = run.unwrap_or_else(|_| panic!("seed {seed}"));
        (succeeded, failed) = (succeeded + good, failed + bad);
    }
    assert!(succeeded > 10_000 && failed > 1000, "{succeeded} jobs succeeded and {failed} failed");
}

fn some_of(shuffles: &[RddId], random: &mut Random) -> Vec<RddId> {
    shuffles.iter().copied().filter(|_| random.random_bool(0.5)).collect()
}

/// Gives how many jobs succeeded, and how many did not.
fn simulate(random: &mut Random) -> (usize, usize) {
    let mut cluster = Cluster::new(random.random_range(1..4), random.random_range(1..3), 3);
    let mut shuffles = Vec::new();
    for _ in 0..random.random_range(0..5) {
        let partitions = if random.random_bool(0.05) { 0 } else { random.random_range(1..4) };
        let add = if random.random_bool(0.3) { Cluster::random_shuffle } else { Cluster::shuffle };
        let reads = some_of(&shuffles, random);
        shuffles.push(add(&mut cluster, partitions, &reads));
    }
    let cached = cluster.cached(3, &some_of(&shuffles, random));

    let (mut jobs, mut late, mut troubles) = (Vec::new(), Vec::new(), random.random_range(0..8));
    while jobs.len() < 3 || !cluster.tasks.is_empty() {
        let task = cluster.tasks.keys().copied().choose(random);
        let roll = random.random_range(0..if troubles > 0 { 20 } else { 14 });
        troubles -= i32::from(roll >= 14);
        match (roll, task) {
            (0, _) | (_, None) if jobs.len() < 3 => jobs.push(match random.random_bool(0.3) {
                true => cluster.submit_on(cached, false),
                false => cluster.submit_with(
                    random.random_range(0..4),
                    &some_of(&shuffles, random),
                    random.random_bool(0.2),
                ),
            }),
            (1, _) => late.pop().into_iter().for_each(|report| {
                cluster.handle(SchedulerEvent::ExecutorReport(ExecutorReport::TaskEnded(report)))
            }),
            (2..=4, Some(task)) => cluster.read_early(task),
            (14, Some(task)) => cluster.end(task, true),
            (15 | 16, _) => {
                let victim = cluster.executors.iter().copied().choose(random).unwrap();
                late.extend(cluster.replace_executor(victim));
            }
            (17 | 18, _) => {
                let victim =
                    cluster.outputs.values().map(|&(_, rdd, at, _)| (rdd, at)).choose(random);
                victim
                    .into_iter()
                    .for_each(|(shuffle, partition)| cluster.damage(shuffle, partition));
            }
            (19, _) => jobs.iter().choose(random).into_iter().for_each(|&job| cluster.cancel(job)),
            (_, task) => task.into_iter().for_each(|task| cluster.end(task, false)),
        }
        check_invariants(&cluster);
    }

    check_events_pair_up(&cluster.events);
    let succeeded = jobs.iter().filter(|&&job| cluster.result(job).is_ok()).count();
    for &job in &jobs {
        let partitions = cluster.result(job).map_or(0, |results| results.len());
        assert!((0..partitions).all(|partition| cluster.updates.contains_key(&(job, partition))));
    }
    cluster.assert_nothing_left();
    (succeeded, jobs.len() - succeeded)
}

fn check_invariants(cluster: &Cluster) {
    let scheduler = &cluster.scheduler;
    assert!(scheduler.running.keys().eq(cluster.tasks.keys()), "it knows which tasks run");
    assert!(scheduler.jobs.is_empty() || !cluster.tasks.is_empty(), "no job is stuck");
    assert!(cluster.updates.values().all(|&count| count == 1), "updates count once");
    let wanted = cluster.running();
    assert_eq!(
        wanted.iter().collect::<BTreeSet<_>>().len(),
        wanted.len(),
        "no partition runs twice at once"
    );

    for &executor in &cluster.executors {
        let busy =
            cluster.tasks.values().filter(|task| task.spec.info.executor == executor).count();
        assert_eq!(scheduler.executors.free_cores[&executor] + busy, cluster.cores);
    }
    for slot in scheduler.shuffles.0.values().flat_map(|shuffle| &shuffle.outputs) {
        assert!(
            slot.location.is_none_or(|at| cluster.executors.contains(&at.executor)),
            "outputs are on live executors"
        );
    }
    for stage in scheduler.stages.values() {
        let Some(attempt) = &stage.attempt else { continue };
        for &shuffle in &stage.plan.shuffles {
            assert_eq!(
                attempt.inputs[&shuffle],
                scheduler.shuffles.locations(shuffle),
                "its inputs are current"
            );
        }
        assert_eq!(
            attempt.queue.len(),
            scheduler.queue_for(stage).len(),
            "what is missing is queued"
        );
        for (executor, _) in attempt.queue.waiting.iter().filter(|(_, waiting)| !waiting.is_empty())
        {
            let idle = &scheduler.executors.idle;
            let has_to_wait = executor
                .map_or(idle.is_empty(), |e| cluster.executors.contains(&e) && !idle.contains(&e));
            assert!(has_to_wait, "no task waits beside a core that it could use");
        }
    }
}

fn check_events_pair_up(events: &[Event]) {
    let mut open = BTreeSet::new();
    for event in events {
        let (key, begins) = match event {
            Event::JobStart { job, .. } => (("job", *job), true),
            Event::JobEnd { job, .. } => (("job", *job), false),
            Event::StageSubmitted { stage, .. } => (("stage", stage.id), true),
            Event::StageCompleted { stage, .. } => (("stage", stage.id), false),
            Event::TaskStart(task) => (("task", task.id), true),
            Event::TaskEnd { task, .. } => (("task", task.id), false),
            _ => continue,
        };
        assert!(
            if begins { open.insert(key) } else { open.remove(&key) },
            "{key:?} is out of turn"
        );
    }
    assert_eq!(open, BTreeSet::new());
}
