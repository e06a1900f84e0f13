//! The scheduler against executors that only pretend. There are no threads and no sleeps.

mod cluster;
mod simulation;

use cluster::Cluster;
use vonk_events::Event;

use crate::Error;

#[test]
fn a_stage_waits_for_the_shuffle_that_it_reads() {
    let mut cluster = Cluster::new(1, 8, 1);
    let shuffle = cluster.shuffle(2, &[]);
    let job = cluster.submit(3, &[shuffle]);
    assert_eq!(cluster.running(), [(shuffle, 0), (shuffle, 1)]);
    cluster.succeed(shuffle, 1);
    assert_eq!(cluster.running(), [(shuffle, 0)]);
    cluster.succeed(shuffle, 0);
    assert_eq!(cluster.running(), [(job, 0), (job, 1), (job, 2)]);
    cluster.run_to_end();
    assert_eq!(cluster.result(job).unwrap().len(), 3);
    cluster.assert_nothing_left();
}

#[test]
fn a_later_job_skips_a_finished_shuffle() {
    let mut cluster = Cluster::new(1, 8, 1);
    let shuffle = cluster.shuffle(2, &[]);
    cluster.submit(1, &[shuffle]);
    cluster.run_to_end();
    cluster.events.clear();

    let second = cluster.submit(1, &[shuffle]);
    assert_eq!(cluster.running(), [(second, 0)]);
    let Event::JobStart { stages, .. } = &cluster.events[0] else { panic!("a job starts first") };
    assert_eq!(stages.iter().map(|stage| stage.id).collect::<Vec<_>>(), [2, 3]);
    cluster.run_to_end();
    cluster.assert_nothing_left();
}

#[test]
fn two_jobs_share_a_running_stage_and_one_can_be_cancelled() {
    let mut cluster = Cluster::new(1, 8, 1);
    let shuffle = cluster.shuffle(2, &[]);
    let (first, second) = (cluster.submit(1, &[shuffle]), cluster.submit(1, &[shuffle]));
    cluster.cancel(first);
    assert!(matches!(cluster.result(first), Err(Error::Cancelled(_))));
    assert_eq!(cluster.running(), [(shuffle, 0), (shuffle, 1)]);
    cluster.run_to_end();
    assert!(cluster.result(second).is_ok());
    assert_eq!(cluster.launches, 3);
    cluster.assert_nothing_left();
}

#[test]
fn a_partition_is_retried_until_the_limit() {
    let mut cluster = Cluster::new(1, 8, 3);
    let job = cluster.submit(2, &[]);
    (0..3).for_each(|_| cluster.fail(job, 1));
    assert!(cluster.result(job).unwrap_err().to_string().contains("partition 1 (3 attempts)"));
    assert_eq!(cluster.running(), [], "the other task is killed");
    cluster.run_to_end();
    cluster.assert_nothing_left();
}

#[test]
fn only_the_outputs_of_a_dead_executor_are_recomputed() {
    let mut cluster = Cluster::new(2, 1, 4);
    let shuffle = cluster.shuffle(2, &[]);
    let job = cluster.submit(1, &[shuffle]);
    (0..2).for_each(|partition| cluster.succeed(shuffle, partition));
    cluster.replace_executor(1);
    assert_eq!(cluster.running(), [(job, 0), (shuffle, 1)]);
    cluster.run_to_end();
    assert!(cluster.result(job).is_ok());
    assert_eq!(cluster.updates[&(shuffle, 1)], 1, "its accumulator updates count once");
    cluster.assert_nothing_left();
}

//  random -> middle -> job
//        \___________/
#[test]
fn an_output_that_comes_back_different_redoes_all_that_was_made_from_it() {
    let mut cluster = Cluster::new(1, 8, 1);
    let random = cluster.random_shuffle(1, &[]);
    let middle = cluster.shuffle(1, &[random]);
    let job = cluster.submit(2, &[random, middle]);
    [(random, 0), (middle, 0), (job, 0)]
        .into_iter()
        .for_each(|(stage, at)| cluster.succeed(stage, at));

    cluster.damage(random, 0);
    cluster.succeed(job, 1);
    cluster.succeed(random, 0);
    assert_eq!(cluster.running(), [(middle, 0)]);
    cluster.succeed(middle, 0);
    assert_eq!(cluster.running(), [(job, 0), (job, 1)]);
    cluster.run_to_end();
    assert!(cluster.result(job).is_ok());
    cluster.assert_nothing_left();
}

#[test]
fn a_job_with_effects_fails_instead_of_being_redone() {
    let mut cluster = Cluster::new(1, 8, 1);
    let random = cluster.random_shuffle(1, &[]);
    let job = cluster.submit_with(2, &[random], true);
    cluster.succeed(random, 0);
    cluster.succeed(job, 0);
    cluster.damage(random, 0);
    cluster.run_to_end();
    assert!(matches!(cluster.result(job), Err(Error::Changed)));
    cluster.assert_nothing_left();
}

#[test]
fn an_output_that_is_always_damaged_ends_the_job() {
    let mut cluster = Cluster::new(1, 1, 1);
    let shuffle = cluster.shuffle(1, &[]);
    let job = cluster.submit(1, &[shuffle]);
    while cluster.running() == [(shuffle, 0)] {
        cluster.succeed(shuffle, 0);
        cluster.damage(shuffle, 0);
        cluster.succeed(job, 0);
    }
    assert!(matches!(cluster.result(job).unwrap_err().cause(), Error::Lost { .. }));
    cluster.run_to_end();
    cluster.assert_nothing_left();
}

#[test]
fn a_task_waits_for_the_executor_that_has_its_cached_input() {
    let mut cluster = Cluster::new(2, 1, 1);
    let cached = cluster.cached(3, &[]);
    let first = cluster.submit_on(cached, false);
    cluster.succeed(first, 1);
    cluster.run_to_end();

    let second = cluster.submit_on(cached, false);
    cluster.succeed(second, 0);
    assert_eq!(cluster.running(), [(second, 1)], "executor 0 leaves partition 2 to executor 1");
    cluster.run_to_end();
    cluster.assert_nothing_left();
}

#[test]
fn jobs_and_shuffles_without_partitions_end_at_once() {
    let mut cluster = Cluster::new(1, 1, 1);
    let empty = cluster.submit(0, &[]);
    assert_eq!(cluster.result(empty).unwrap().len(), 0);
    let shuffle = cluster.shuffle(0, &[]);
    let job = cluster.submit(1, &[shuffle]);
    assert_eq!(cluster.running(), [(job, 0)]);
    cluster.run_to_end();
    cluster.assert_nothing_left();
}
