//! `mapred job` against Heddle's master, and then against stock's history server with that master's files.

use compat_tests::{Cluster, Kind, wait_until};
use hadoop_protos::mapreduce::*;
use hadoop_protos::yarn::FinalApplicationStatusProto::{APP_KILLED, APP_SUCCEEDED};
use heddle_records::field;
use heddle_rpc::protocols::job_client::{
    GET_DIAGNOSTICS, GET_TASK_ATTEMPT_REPORT, GET_TASK_REPORT, KILL_TASK,
};

use crate::job::Job;

/// Runs `mapred job`, which must succeed and print each of `expected`.
#[track_caller]
fn expect(cluster: &Cluster, command: &str, expected: &[&str]) -> String {
    let output = cluster.mapred(["job"]).args(command.split(' ')).succeed();
    for text in expected {
        assert!(output.stdout.contains(text), "no {text:?}: {output}");
    }
    output.stdout
}

#[test]
fn mapred_job_watches_and_steers_a_job_and_stocks_history_server_reads_it_afterwards() {
    let cluster = Cluster::builder()
        .resource_manager(Kind::Heddle)
        .node(Kind::Heddle)
        .history_server(Kind::Stock)
        .set("mapreduce.cluster.acls.enabled", true)
        .start();
    let options = ["-Dmapreduce.job.name=a-b, é😀", "-Dmapreduce.job.acl-view-job=viewer"];
    let mut job = Job::submit(&cluster, 2, 1, &options);
    let (id, done, stalled) = (job.id, job.map(0), job.map(1));
    job.open(done);
    job.wait_for_record(done);
    job.wait_for_start(stalled.attempt(0));
    assert_eq!(job.master(), Kind::Heddle);

    expect(&cluster, &format!("-status {id}"), &["Job state: RUNNING", "Number of maps: 2", "Tasks=1\n"]);
    let running = expect(&cluster, &format!("-list-attempt-ids {id} MAP running"), &[]);
    assert_eq!(running.trim(), stalled.attempt(0).to_string());
    let as_viewer =
        |arguments: &[&str]| cluster.mapred(["job"]).args(arguments).env("HADOOP_USER_NAME", "viewer");
    assert_eq!(as_viewer(&["-counter", &id.to_string(), "Test", "Tasks"]).succeed().stdout.trim(), "1");
    let refused = as_viewer(&["-kill-task", &stalled.attempt(0).to_string()]).run();
    assert!(refused.stderr.contains("User viewer cannot perform operation MODIFY_JOB"), "{refused}");

    let tasks = |user| {
        cluster.http().get(&format!("/proxy/{}/ws/v1/mapreduce/jobs/{id}/tasks?user.name={user}", id.0))
    };
    let listed = tasks("viewer").json();
    let states = listed["tasks"]["task"].as_array().unwrap().iter().map(|task| &task["state"]);
    assert_eq!(Vec::from_iter(states), ["SUCCEEDED", "RUNNING", "SCHEDULED"]);
    assert!(tasks("stranger").body.contains("cannot perform operation VIEW_JOB"));

    expect(&cluster, &format!("-fail-task {}", stalled.attempt(0)), &["by failing it"]);
    job.wait_for_start(stalled.attempt(1));
    expect(&cluster, &format!("-kill-task {}", stalled.attempt(1)), &["Killed task"]);
    job.wait_for_start(stalled.attempt(2));
    let events =
        [("SUCCEEDED", done.attempt(0)), ("FAILED", stalled.attempt(0)), ("KILLED", stalled.attempt(1))];
    let events = events.map(|(status, attempt)| format!("{status} {attempt} http://"));
    expect(&cluster, &format!("-events {id} 0 10"), &events.each_ref().map(String::as_str));

    let client = job.succeed();
    let reason = format!("Fail task attempt {} received from ", stalled.attempt(0));
    assert!(client.stderr.contains(&reason), "{client}");
    let report = job.wait_for_end();
    assert_eq!(report.final_application_status(), APP_SUCCEEDED);
    assert!(report.originalTrackingUrl().ends_with(&format!("/jobhistory/job/{id}")), "{report:?}");
    let from_history = ["Job state: SUCCEEDED", "Tasks=3\n", "Failed map tasks=1\n", "Killed map tasks=1\n"];
    expect(&cluster, &format!("-status {id}"), &from_history);
    expect(
        &cluster,
        &format!("-history all {id}"),
        &["Status: SUCCEEDED", &stalled.attempt(2).to_string(), &reason],
    );
    assert!(cluster.history_server().log().contains(&format!("jobId={id},submitTime=")));

    let mut job = Job::submit(&cluster, 1, 1, &[]);
    job.wait_for_start(job.map(0).attempt(0));
    expect(&cluster, &format!("-kill {}", job.id), &["Killed job"]);
    assert!(job.fail().stderr.contains(&format!("Kill job {} received from ", job.id)));
    assert_eq!(job.wait_for_end().final_application_status(), APP_KILLED);
    assert!(job.output_names().is_empty());
    expect(&cluster, &format!("-status {}", job.id), &["Job state: KILLED"]);
}

/// No `mapred job` command reports on one task or kills a whole one.
#[test]
fn a_client_reads_and_kills_one_task() {
    let cluster = Cluster::builder().resource_manager(Kind::Heddle).node(Kind::Heddle).start();
    let mut job = Job::submit(&cluster, 2, 1, &[]);
    let (done, stalled) = (job.map(0), job.map(1));
    job.open(done);
    job.wait_for_record(done);
    job.wait_for_start(stalled.attempt(0));
    let report = cluster.probe().application(job.id.0);
    let master = cluster.probe_as(report.user(), &format!("{}:{}", report.host(), report.rpc_port()));

    let task = |id| {
        let request = GetTaskReportRequestProto { task_id: field(id), ..Default::default() };
        master.call(GET_TASK_REPORT, request).task_report.unwrap()
    };
    assert_eq!(task(done).successful_attempt, field(done.attempt(0)));
    assert_eq!(task(stalled).task_state(), TaskStateProto::TS_RUNNING);
    let request =
        GetTaskAttemptReportRequestProto { task_attempt_id: field(done.attempt(0)), ..Default::default() };
    let attempt = master.call(GET_TASK_ATTEMPT_REPORT, request).task_attempt_report;
    assert_eq!(attempt.task_attempt_state(), TaskAttemptStateProto::TA_SUCCEEDED);
    assert_eq!(attempt.node_manager_port(), i32::from(cluster.nodes()[0].address().port()));
    let unknown =
        GetDiagnosticsRequestProto { task_attempt_id: field(done.attempt(7)), ..Default::default() };
    assert!(master.call(GET_DIAGNOSTICS, unknown).diagnostics.is_empty());

    master.call(KILL_TASK, KillTaskRequestProto { task_id: field(stalled), ..Default::default() });
    wait_until("the task is killed", || task(stalled).task_state() == TaskStateProto::TS_KILLED);
}

#[test]
fn a_killed_application_leaves_neither_staging_nor_temporary_output() {
    let cluster = Cluster::builder()
        .resource_manager(Kind::Heddle)
        .node(Kind::Heddle)
        .set("yarn.nodemanager.sleep-delay-before-sigkill.ms", 60_000)
        .start();
    let mut job = Job::submit(&cluster, 1, 1, &[]);
    job.wait_for_start(job.map(0).attempt(0));
    cluster.yarn(["application", "-kill", &job.id.0.to_string()]).succeed();
    job.fail();
    assert!(job.output_names().is_empty());
}
