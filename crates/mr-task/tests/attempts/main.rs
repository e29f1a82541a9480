//! Attempts, as their master and their job's code see them.

mod rig;

use std::time::Duration;
use std::{fs, thread};

use heddle_mr_protocol::{CounterKey, Counters, Phase, TaskCounter, TaskStatus};
use heddle_mr_task::TaskError;
use rig::{Call, Rig};

const INTERVAL: &str = "mapreduce.task.progress-report.interval";

/// The last status of each attempt that succeeded.
fn last_statuses(rig: &Rig) -> Vec<TaskStatus> {
    let last = |pair: &[Call]| match pair {
        [Call::Status(status), Call::Done(_)] => Some((**status).clone()),
        _ => None,
    };
    rig.master.state().calls.windows(2).filter_map(last).collect()
}

fn failures(rig: &Rig) -> Vec<String> {
    let message = |call: &Call| if let Call::Fail(message) = call { Some(message.clone()) } else { None };
    rig.master.state().calls.iter().filter_map(message).collect()
}

fn files_in_output(rig: &Rig) -> usize {
    let mut folders = vec![rig.path("out")];
    let mut files = 0;
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            if path.is_dir() { folders.push(path) } else { files += 1 }
        }
    }
    files
}

fn wait_until(holds: impl Fn() -> bool) {
    while !holds() {
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn one_process_runs_a_whole_job_and_counts_each_attempt_alone() {
    let rig = Rig::new(&["b\na\nb\n", "c\nb\n"], 1);
    let count = |context: &heddle_mr_task::Context| {
        context.increment("mine", "maps", 1);
        Ok(())
    };
    rig.run(count).unwrap();
    assert_eq!(fs::read_to_string(rig.path("out/part-00000")).unwrap(), "a\t1\nb\t3\nc\t1\n");

    let statuses = last_statuses(&rig);
    assert!(statuses.iter().all(|status| status.progress == 1.0));
    assert_eq!(
        statuses.iter().map(|status| status.phase).collect::<Vec<_>>(),
        [Phase::Sort, Phase::Sort, Phase::Reduce]
    );
    let counters: Vec<Counters> = statuses.into_iter().flat_map(|status| status.counters).collect();
    let of_each = |key: CounterKey| counters.iter().map(|counters| counters.get(key)).collect::<Vec<_>>();
    assert_eq!(of_each(TaskCounter::MapInputRecords.into()), [Some(3), Some(2), None]);
    assert_eq!(of_each(TaskCounter::MapOutputRecords.into()), [Some(3), Some(2), None]);
    assert_eq!(of_each(CounterKey::INPUT_BYTES), [Some(6), Some(4), None]);
    assert_eq!(of_each(("mine", "maps").into()), [Some(1), Some(1), None]);
    assert_eq!(of_each(TaskCounter::ReduceInputGroups.into()), [None, None, Some(3)]);
    assert_eq!(of_each(TaskCounter::ReduceOutputRecords.into()), [None, None, Some(3)]);
    assert_eq!(of_each(CounterKey::OUTPUT_BYTES), [None, None, Some(12)]);
    assert!(of_each(TaskCounter::PhysicalMemoryBytes.into()).iter().all(|&bytes| bytes > Some(0)));
}

#[test]
fn later_reducers_of_a_process_ask_only_for_new_events() {
    let rig = Rig::new(&["a\n", "b\n"], 4);
    rig.run(|_| Ok(())).unwrap();
    let shuffled = |status: &TaskStatus| status.counters.as_ref()?.get(TaskCounter::ShuffledMaps);
    assert_eq!(Vec::from_iter(last_statuses(&rig).iter().filter_map(shuffled)), [2; 4]);
    // Each repeats the last one.
    assert_eq!(rig.master.state().events_given, 2 + 3);
}

#[test]
fn each_attempt_has_its_own_settings_and_a_clean_folder() {
    let rig = Rig::new(&["a\n", "b\n"], 0);
    rig.run(|context| {
        let (attempt, setting) = (context.attempt(), |name| context.conf().lookup(name).unwrap().unwrap());
        assert_eq!(setting("mapreduce.task.id"), attempt.task.to_string());
        assert_eq!(setting("mapreduce.task.partition"), attempt.task.index.to_string());
        assert!(setting("mapreduce.map.input.file").ends_with(&format!("/in{}", attempt.task.index)));
        assert!(setting("mapreduce.task.output.dir").ends_with(&format!("/_temporary/{attempt}")));
        assert!(context.cache_file("cached").exists());
        fs::create_dir(context.folder().join("scratch"))?;
        Ok(fs::File::create_new(context.folder().join("tmp/scratch")).map(drop)?)
    })
    .unwrap();
    assert_eq!((failures(&rig), last_statuses(&rig).len()), (vec![], 2));
}

#[test]
fn output_is_committed_only_with_the_masters_leave() {
    let rig = Rig::new(&["a\n"], 0);
    rig.master.state().commit_refusals = 1;
    rig.run(|_| Ok(())).unwrap();
    let mut calls = rig.master.state().calls.clone();
    calls.retain(|call| !matches!(call, Call::Status(_) | Call::Ping));
    assert!(matches!(
        calls[..],
        [Call::CommitPending, Call::CanCommit(false), Call::CanCommit(true), Call::Done(_)]
    ));
    assert_eq!(fs::read_to_string(rig.path("out/part-00000")).unwrap(), "a\ta\n");
}

#[test]
fn an_attempt_whose_output_has_been_deleted_fails() {
    for algorithm in [1, 2] {
        let mut rig = Rig::new(&["a\n"], 0);
        rig.conf.set("mapreduce.fileoutputcommitter.algorithm.version", algorithm);
        let pending = rig.path("out/_temporary");
        rig.run(move |_| Ok(fs::remove_dir_all(&pending)?)).unwrap();
        let [failure] = &failures(&rig)[..] else { panic!("{:?}", failures(&rig)) };
        assert!(failure.starts_with("File does not exist"), "{failure}");
    }
}

#[test]
fn errors_panics_and_too_many_counters_fail_their_attempt_and_leave_no_output() {
    let rig = Rig::new(&["a\n"; 3], 0);
    rig.run(|context| match context.attempt().task.index {
        0 => Err("a bad record".into()),
        1 => panic!("record {} is odd", 7),
        _ => {
            (0..200).for_each(|name| context.increment("g", &name.to_string(), 1));
            Ok(())
        }
    })
    .unwrap();
    let [error, panic, counters] = &failures(&rig)[..] else { panic!("{:?}", failures(&rig)) };
    assert_eq!(error, "a bad record");
    assert!(
        panic.starts_with(&format!("panicked at {}:", file!())) && panic.ends_with(": record 7 is odd"),
        "{panic}"
    );
    assert!(counters.starts_with("Too many counters"), "{counters}");
    assert_eq!(files_in_output(&rig), 0);
}

#[test]
fn only_progress_is_reported_as_progress() {
    let mut rig = Rig::new(&["a\n"], 0);
    rig.conf.set(INTERVAL, 1);
    let master = rig.master.clone();
    rig.run(move |context| {
        let counter = context.counter("g", "n");
        wait_until(|| master.state().calls.ends_with(&[Call::Ping, Call::Ping, Call::Ping]));
        counter.add(5);
        let has_count = |call: &Call| {
            matches!(call, Call::Status(status) if status.counters.as_ref().unwrap().get(("g", "n")) == Some(5))
        };
        wait_until(|| master.state().calls.iter().any(has_count));
        Ok(())
    })
    .unwrap();
    assert_eq!(last_statuses(&rig).len(), 1);
}

#[test]
fn a_disowned_map_stops_and_leaves_no_output() {
    let mut rig = Rig::new(&["a\n", "b\n"], 0);
    rig.conf.set(INTERVAL, 1);
    rig.master.state().disowns = true;
    let outcome = rig.run(|context| {
        wait_until(|| context.check().is_err());
        Ok(())
    });
    assert!(matches!(outcome, Err(TaskError::Disowned(_))));
    assert_eq!((files_in_output(&rig), rig.master.state().tasks.len()), (0, 1));
}

#[test]
fn a_disowned_reduce_stops_waiting_for_maps() {
    let mut rig = Rig::new(&["a\n"], 1);
    rig.conf.set(INTERVAL, 1);
    rig.master.state().tasks.pop_front();
    rig.master.state().disowns = true;
    assert!(matches!(rig.run(|_| Ok(())), Err(TaskError::Disowned(_))));
}
