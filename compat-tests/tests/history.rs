//! Stock's history server and Heddle's take turns at one set of folders, which holds jobs of either master.
//! Each is asked the same through `mapred`, RPC and REST.

use std::fs;
use std::sync::LazyLock;

use compat_tests::{Cluster, Kind, Node, wait_until};
use hadoop_protos::mapreduce::*;
use hadoop_protos::security::*;
use hadoop_protos::yarn::YarnApplicationStateProto::FINISHED;
use heddle_conf::Configuration;
use heddle_mr_protocol::{Counters, JobId, TaskAttemptId, TaskKind};
use heddle_records::{ApplicationId, HADOOP_VERSION, field};
use heddle_rpc::protocols::HISTORY_CLIENT;
use heddle_rpc::protocols::job_client::*;
use heddle_rpc::{CallError, Client, Login, Method};
use heddle_security::Token;
use heddle_web::Secrets;
use protobuf::{Message, MessageField};
use serde_json::Value;
use similar::TextDiff;

const OWNER: &str = "owner";
const STOCK_MASTER: &str = "-Dheddle.mapreduce.native=false";
/// Only Java tasks encrypt their spills.
const JAVA_TASKS: &str = "-Dmapreduce.job.encrypted-intermediate-data=true";
const FAILS_ONCE: &str = r#"sh -c "case $mapreduce_task_attempt_id in *_0) exit 3;; esac; cat""#;
/// Lists that stock gives in hash order.
const UNORDERED: [&str; 4] = ["task", "taskAttempt", "property", "acls"];
/// Stock shows the values of these settings of a job.
static SECRETS: LazyLock<Secrets> =
    LazyLock::new(|| Secrets::from_conf(&Configuration::from_pairs([("a", "b")])).unwrap());

#[test]
fn either_server_answers_the_same_and_takes_over_from_the_other() {
    let cluster = Cluster::builder()
        .resource_manager(Kind::Heddle)
        .node(Node::new(Kind::Heddle).set("yarn.nodemanager.resource.memory-mb", 8192))
        .history_server(Kind::Stock)
        .hdfs()
        .set("dfs.permissions.enabled", false)
        .set("hadoop.http.staticuser.user", "friend")
        // Stock's server closes every folder above its own to other users.
        .set("hadoop.user.group.static.mapping.overrides", format!("{OWNER}=supergroup"))
        .set("heddle.mapreduce.master.client-wait", 0)
        .set("mapreduce.cluster.acls.enabled", true)
        .set("mapreduce.jobhistory.admin.acl", OWNER)
        .set("mapreduce.jobhistory.recovery.enable", true)
        .set("yarn.app.mapreduce.client.job.max-retries", 0)
        .start();
    let failing = ["-Dmapreduce.map.maxattempts=1", "-Dmapreduce.jobhistory.jhist.format=json"];
    let mut jobs = run_jobs(
        &cluster,
        &[
            job(&cluster, "by stock <&> é-x", &[STOCK_MASTER], "cat"),
            job(&cluster, "stock fails", &[STOCK_MASTER, failing[0], failing[1]], "false"),
            job(&cluster, "by Heddle <&> é-x", &[], FAILS_ONCE),
            job(&cluster, "Heddle fails", &failing, "false"),
            job(&cluster, "Java tasks by Heddle", &[JAVA_TASKS], FAILS_ONCE),
        ],
    );
    let masters: Vec<_> = jobs.iter().map(|job| cluster.master_of(job.0)).collect();
    assert_eq!(masters, [Kind::Stock, Kind::Stock, Kind::Heddle, Kind::Heddle, Kind::Heddle]);
    let folder = cluster.nodes()[0].dir().join("logs");
    let aggregate = jobs.iter().map(|job| format!("{OWNER}\taggregate\t{job}\t{}", folder.display()));
    let stored = mapred(&cluster, &aggregate.collect::<Vec<_>>());
    assert!(!stored.stdout.contains("threw"), "{stored}");
    let (stocks, stocks_token) = (ask_everything(&cluster, &jobs), issue_token(&cluster));
    let logs =
        ["Created MRAppMaster", "Heddle's master", "the maps run in Java", "YarnChild: Exception running"];
    let reports = ["Job state: SUCCEEDED", "Job state: FAILED", "cannot perform operation", "Task Summary"];
    for expected in logs.into_iter().chain(reports) {
        assert!(stocks.contains(expected), "{expected} is missing from\n{stocks}");
    }

    swap(&cluster, Kind::Heddle);
    let mut transcripts = [stocks, ask_everything(&cluster, &jobs)];
    use_token(&cluster, &stocks_token, jobs[0]);
    let unknown = field(jobs[0].task(TaskKind::Map, 0).attempt(7));
    let answer = call(&cluster, Login::simple(OWNER), GET_DIAGNOSTICS, |it| it.task_attempt_id = unknown);
    assert!(answer.unwrap().diagnostics.is_empty());

    // Heddle's server moves this one, which only its owner may see.
    jobs = run_jobs(&cluster, &[job(&cluster, "private", &["-Dmapreduce.job.acl-view-job=nobody"], "cat")]);
    let (heddles, heddles_token) =
        (ask_rpc(&cluster, jobs[0]) + &ask_rest(&cluster, &jobs), issue_token(&cluster));
    assert!(heddles.contains("/history/done/"), "{heddles}");
    assert_eq!(heddles.contains("WebApplicationException"), compares_rest(&cluster), "{heddles}");
    transcripts[1] += &heddles;
    swap(&cluster, Kind::Stock);
    transcripts[0] += &(ask_rpc(&cluster, jobs[0]) + &ask_rest(&cluster, &jobs));
    assert_same(&transcripts[0], &transcripts[1]);
    use_token(&cluster, &heddles_token, jobs[0]);
}

fn swap(cluster: &Cluster, kind: Kind) {
    cluster.history_server().kill();
    cluster.history_server().start_as(kind);
}

#[track_caller]
fn assert_same(stocks: &str, heddles: &str) {
    let diff = TextDiff::from_lines(stocks, heddles);
    assert!(stocks == heddles, "{}", diff.unified_diff().header("stock", "Heddle"));
}

/// The command that submits a job of one map and one reducer.
fn job(cluster: &Cluster, name: &str, options: &[&str], mapper: &str) -> String {
    let input = cluster.dir().join("input");
    fs::write(&input, "one\ntwo\n").unwrap();
    let (name_option, input) =
        (format!("-Dmapreduce.job.name={name}"), format!("file://{}", input.display()));
    let common = ["-Dmapreduce.job.maps=1", "-Dmapreduce.job.acl-view-job=friend", &name_option];
    let secret = ["-Dmapreduce.job.redacted-properties=secret", "-Dsecret=hidden"];
    let output = format!("/{}", name.replace(|letter: char| !letter.is_ascii_alphabetic(), ""));
    let rest = ["-input", &input, "-output", &output, "-mapper", mapper, "-reducer", "cat", "-background"];
    [&[OWNER, "streaming"][..], &common, &secret, options, &rest].concat().join("\t")
}

fn mapred(cluster: &Cluster, commands: &[String]) -> compat_tests::Output {
    let file = cluster.dir().join("commands");
    fs::write(&file, commands.join("\n")).unwrap();
    cluster.java("HistoryCommands").args([file]).env("LC_ALL", "C.UTF-8").succeed()
}

/// Waits until the ResourceManager sends clients on to the history server.
fn run_jobs(cluster: &Cluster, commands: &[String]) -> Vec<JobId> {
    let (output, probe) = (mapred(cluster, commands), cluster.probe());
    let ids =
        output.stderr.lines().filter_map(|line| line.split_once("Submitted application ")?.1.parse().ok());
    let ids: Vec<ApplicationId> = ids.collect();
    assert_eq!(ids.len(), commands.len(), "{output}");
    for &id in &ids {
        wait_until("a job ends", || probe.application(id).yarn_application_state() == FINISHED);
    }
    ids.into_iter().map(JobId).collect()
}

fn ask_everything(cluster: &Cluster, jobs: &[JobId]) -> String {
    let of_rpc: String = jobs.iter().map(|&job| ask_rpc(cluster, job)).collect();
    ask_commands(cluster, jobs) + &of_rpc + &ask_rest(cluster, jobs)
}

fn ask_commands(cluster: &Cluster, jobs: &[JobId]) -> String {
    let mut commands =
        vec![format!("{OWNER} job -status job_1_0001"), "stranger hsadmin -refreshAdminAcls".into()];
    for job in jobs {
        let attempt = job.task(TaskKind::Map, 0).attempt(0);
        commands.extend([
            format!("{OWNER} job -status {job}"),
            format!("friend job -counter {job} org.apache.hadoop.mapreduce.TaskCounter MAP_INPUT_RECORDS"),
            format!("stranger job -status {job}"),
            format!("{OWNER} job -events {job} 1 10"),
            format!("{OWNER} job -list-attempt-ids {job} MAP completed"),
            format!("{OWNER} job -history all {job}"),
            format!("{OWNER} job -logs {job} {attempt}"),
            format!("{OWNER} job -logs {job}"),
        ]);
    }
    let refreshed = "UserToGroupsMappings SuperUserGroupsConfiguration AdminAcls LoadedJobCache \
                     JobRetentionSettings LogRetentionSettings";
    commands.extend(refreshed.split(' ').map(|what| format!("{OWNER} hsadmin -refresh{what}")));
    commands.push("stranger hsadmin -getGroups root".into());
    mapred(cluster, &commands.iter().map(|command| command.replace(' ', "\t")).collect::<Vec<_>>()).stdout
}

fn call<Request: Message, Response: Message>(
    cluster: &Cluster,
    login: Login,
    method: Method<Request, Response>,
    fill: impl FnOnce(&mut Request),
) -> Result<Response, String> {
    let mut request = Request::new();
    fill(&mut request);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let answer = runtime.block_on(async {
        let client = Client::new(cluster.history_server().address(), login, Default::default());
        client.call(method.on(&HISTORY_CLIENT), &request).await
    });
    answer.map_err(|error: CallError| error.to_string())
}

/// Every field of every answer about a job.
fn ask_rpc(cluster: &Cluster, job: JobId) -> String {
    let owner = || Login::simple(OWNER);
    let in_order = |counters: &mut MessageField<CountersProto>| {
        counters.as_mut().into_iter().for_each(|counters| *counters = (&Counters::from(&*counters)).into());
    };
    let report = call(cluster, owner(), GET_JOB_REPORT, |it| it.job_id = field(job)).unwrap();
    let mut counters = call(cluster, owner(), GET_COUNTERS, |it| it.job_id = field(job)).unwrap().counters;
    in_order(&mut counters);
    let events = call(cluster, owner(), GET_TASK_ATTEMPT_COMPLETION_EVENTS, |it| {
        (it.job_id, it.max_events) = (field(job), Some(100));
    });
    let kill = call(cluster, owner(), KILL_JOB, |it| it.job_id = field(job));
    let mut text = format!("{report:#?}\n{counters:#?}\n{:#?}\n{kill:?}\n", events.unwrap());
    for kind in [TaskKind::Map, TaskKind::Reduce] {
        let tasks = call(cluster, owner(), GET_TASK_REPORTS, |it| {
            it.job_id = field(job);
            it.set_task_type(kind.into());
        });
        let [mut task] = tasks.unwrap().task_reports.try_into().unwrap();
        in_order(&mut task.counters);
        task.running_attempts.sort_by_key(|attempt| attempt.id());
        task.diagnostics.sort();
        let alone = call(cluster, owner(), GET_TASK_REPORT, |it| it.task_id = task.task_id.clone());
        let alone = alone.unwrap().task_report;
        assert_eq!(
            (&alone.task_id, alone.task_state, alone.finish_time),
            (&task.task_id, task.task_state, task.finish_time)
        );
        let kill = call(cluster, owner(), KILL_TASK, |it| it.task_id = task.task_id.clone());
        text += &format!("{task:#?}\n{kill:?}\n");
        for id in task.running_attempts.iter().map(TaskAttemptId::from) {
            let report = call(cluster, owner(), GET_TASK_ATTEMPT_REPORT, |it| it.task_attempt_id = field(id));
            let mut report = report.unwrap().task_attempt_report.unwrap();
            in_order(&mut report.counters);
            let diagnostics = call(cluster, owner(), GET_DIAGNOSTICS, |it| it.task_attempt_id = field(id));
            let kill = call(cluster, owner(), KILL_TASK_ATTEMPT, |it| it.task_attempt_id = field(id));
            let fail = call(cluster, owner(), FAIL_TASK_ATTEMPT, |it| it.task_attempt_id = field(id));
            text += &format!("{report:#?}\n{:#?}\n{kill:?}\n{fail:?}\n", diagnostics.unwrap());
        }
    }
    text
}

fn issue_token(cluster: &Cluster) -> Token {
    let issued =
        call(cluster, Login::simple(OWNER), GET_DELEGATION_TOKEN, |it| it.set_renewer("yarn".into()));
    Token::from(&*issued.unwrap().token)
}

fn use_token(cluster: &Cluster, token: &Token, job: JobId) {
    let ask = || call(cluster, token.login("stranger"), GET_JOB_REPORT, |it| it.job_id = field(job));
    let renew = |user| {
        call(cluster, Login::simple(user), RENEW_DELEGATION_TOKEN, |it| it.token = field(token.clone()))
    };
    let cancel = |user| {
        let cancelled: Result<CancelDelegationTokenResponseProto, _> =
            call(cluster, Login::simple(user), CANCEL_DELEGATION_TOKEN, |it| it.token = field(token.clone()));
        cancelled.map(drop)
    };
    assert_eq!(ask().unwrap().job_report.user(), OWNER);
    assert!(renew("stranger").unwrap_err().contains("AccessControlException"));
    renew("yarn").unwrap();
    assert!(cancel("stranger").unwrap_err().contains("AccessControlException"));
    cancel(OWNER).unwrap();
    assert!(ask().unwrap_err().contains("InvalidToken"));
}

/// Heddle's REST answers are those of one release, and 3.5.0 writes its JSON in another way.
fn compares_rest(cluster: &Cluster) -> bool {
    cluster.install().version() == HADOOP_VERSION
}

fn ask_rest(cluster: &Cluster, jobs: &[JobId]) -> String {
    if !compares_rest(cluster) {
        return String::new();
    }
    let queries = "limit=1 limit=0 limit=x user=owner user=other queue=root.default queue=other state=FAILED state=x \
                   startedTimeBegin=1 startedTimeEnd=1 startedTimeBegin=-1 startedTimeBegin=2&startedTimeEnd=1 \
                   finishedTimeBegin=1 finishedTimeEnd=1 finishedTimeEnd=x finishedTimeBegin=2&finishedTimeEnd=1";
    let mut paths: Vec<_> = queries.split(' ').map(|query| format!("?{query}")).collect();
    paths.extend(["", "/", "/x", "/job_1_1"].map(String::from));
    for job in jobs {
        let below = [
            "",
            "/jobattempts",
            "/counters",
            "/conf",
            "/tasks",
            "/tasks?type=r",
            "/tasks?type=x",
            "/tasks/x",
        ];
        paths.extend(below.map(|below| format!("/{job}{below}")));
        paths.push(format!("/{job}/tasks/x/counters"));
        for task in [job.task(TaskKind::Map, 0), job.task(TaskKind::Reduce, 0)] {
            let path = format!("/{job}/tasks/{task}");
            paths.extend(["", "/counters", "/attempts", "/attempts/x"].map(|below| format!("{path}{below}")));
            let attempts = [(0, ""), (0, "/counters"), (9, "")];
            paths.extend(
                attempts.map(|(number, below)| format!("{path}/attempts/{}{below}", task.attempt(number))),
            );
        }
    }
    let answers = paths.iter().map(|path| {
        let path = format!("/mapreduce/jobs{path}");
        let (status, json) = cluster.history_rest(&path, "application/json");
        let mut json = serde_json::from_str(&json).unwrap_or_else(|_| panic!("{path} gives {json}"));
        settle_json(&mut json);
        // Stock fails to write this status in XML.
        let xml = if status == 404 { String::new() } else { ask_xml(cluster, &path) };
        format!("### {path}: {status}\n{json:#}\n{xml}")
    });
    answers.collect()
}

fn ask_xml(cluster: &Cluster, path: &str) -> String {
    let (status, xml) = cluster.history_rest(path, "application/xml");
    let document = roxmltree::Document::parse(&xml);
    format!(
        "{status} {}",
        document.map_or_else(|_| xml.clone(), |document| settled_xml(document.root_element()))
    )
}

/// Stock gives no message with a refusal, and follows one for a malformed id with its regular expression.
fn comparable(message: &str) -> Option<&str> {
    message.lines().next().filter(|line| !line.contains("VIEW_JOB"))
}

fn settle_json(value: &mut Value) {
    let Value::Object(members) = value else { return };
    if let Some(message) = members.remove("message") {
        members.extend(comparable(message.as_str().unwrap()).map(|line| ("message".into(), line.into())));
    }
    if let Some(Value::Array(properties)) = members.get_mut("property") {
        properties.retain(|property| !property["name"].as_str().is_some_and(|key| SECRETS.include(key)));
    }
    for (name, member) in members {
        match member {
            Value::Array(items) if UNORDERED.contains(&&**name) => items.sort_by_cached_key(Value::to_string),
            _ => settle_json(member),
        }
    }
}

fn settled_xml(element: roxmltree::Node) -> String {
    let (name, text) = (element.tag_name().name(), element.text().unwrap_or_default());
    let Some(text) = (if name == "message" { comparable(text) } else { Some(text) }) else {
        return String::new();
    };
    let key = element.children().find(|child| child.has_tag_name("name")).and_then(|child| child.text());
    if name == "property" && key.is_some_and(|key| SECRETS.include(key)) {
        return String::new();
    }
    let (mut unordered, ordered): (Vec<_>, Vec<_>) = (element.children().filter(|child| child.is_element()))
        .map(|child| (UNORDERED.contains(&child.tag_name().name()), settled_xml(child)))
        .partition(|(is_unordered, _)| *is_unordered);
    unordered.sort();
    let children: String = ordered.into_iter().chain(unordered).map(|(_, child)| child).collect();
    format!("<{name}>{text}{children}</{name}>\n")
}
