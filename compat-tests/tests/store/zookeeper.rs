//! The ZooKeeper store through faults. The cases share one server, each under a path of its own.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use compat_tests::{Cluster, PATIENCE, Signal, relay_that_loses_one_answer};
use hadoop_protos::yarn::{EpochProto, VersionProto};
use heddle_ha::{Recovered, StoreConfig, StoreError, Write};
use heddle_records::NodeId;
use protobuf::Message;
use tokio::time::timeout;
use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, CreateOptions, Permission};

use crate::rig::{
    self, CLASS, SPLIT, ZK_CLASS, config, dump, id, id_of, open, put, put_attempt, record, try_write, write,
};

const ROOT_ACL: &str = "yarn.resourcemanager.zk-state-store.root-node.acl";
const OPEN: CreateOptions = CreateMode::Persistent.with_acls(Acls::anyone_all());

struct Case<'a> {
    cluster: &'a Cluster,
    client: Client,
    parent: String,
}

impl<'a> Case<'a> {
    async fn new(cluster: &'a Cluster, name: &str) -> Self {
        println!("{name}");
        Self { cluster, client: rig::client(cluster).await, parent: format!("/cases/{name}") }
    }

    fn config(&self, more: &[(&str, &str)]) -> StoreConfig {
        let address = self.cluster.setting("hadoop.zk.address");
        let parent = ("yarn.resourcemanager.zk-state-store.parent-path", self.parent.as_str());
        config(&[&[(CLASS, ZK_CLASS), ("hadoop.zk.address", &address), parent], more].concat())
    }

    fn path(&self, below: &str) -> String {
        format!("{}/ZKRMStateRoot{below}", self.parent)
    }

    fn application(&self, number: i32) -> String {
        self.path(&format!("/RMAppRoot/{}", id(number)))
    }

    async fn reopen(&self) -> Recovered {
        open(&self.config(&[])).await.1
    }
}

fn numbers(recovered: &Recovered) -> Vec<i32> {
    recovered.applications.iter().map(|application| id_of(application).id).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn faults() {
    let cluster = &Cluster::builder().zookeeper().start();
    splits(Case::new(cluster, "splits").await).await;
    fences(Case::new(cluster, "fences").await).await;
    logins(Case::new(cluster, "logins").await).await;
    unreadable_records(Case::new(cluster, "unreadable").await).await;
    versions(Case::new(cluster, "versions").await).await;
    outside_changes(Case::new(cluster, "outside").await).await;
    largest_record(Case::new(cluster, "largest").await).await;
    lost_answer(Case::new(cluster, "lost").await).await;
    large_cluster(Case::new(cluster, "large").await).await;
    outages(Case::new(cluster, "outages").await).await;
}

async fn splits(case: Case<'_>) {
    case.config(&[]).verify().await.unwrap();
    for split in 0..=4 {
        let (store, _) = open(&case.config(&[(SPLIT, &split.to_string())])).await;
        let numbers = [split * 2 + 1, split * 2 + 2, 20_000 + split];
        write(&store, numbers.into_iter().flat_map(|it| [put(it, "ada"), put_attempt(id(it).attempt(1))]))
            .await;
    }
    let (store, recovered) = open(&case.config(&[])).await;
    assert_eq!(numbers(&recovered), (1..=10).chain(20_000..=20_004).collect::<Vec<_>>());
    write(&store, recovered.applications.iter().map(|it| Write::RemoveApplication(id_of(it)))).await;
    let left: Vec<_> = dump(&case.client, &case.path("/RMAppRoot/HIERARCHIES")).await.into_keys().collect();
    assert_eq!(left, ["", "/1", "/2", "/3", "/4"]);
}

/// Also where the site's ACL is the same for both, and within one process.
async fn fences(case: Case<'_>) {
    let (own, shared) = (case.config(&[]), [(ROOT_ACL, "world:anyone:rwcda")]);
    let pairs = [
        (case.config(&[]), case.config(&[])),
        (case.config(&shared), case.config(&shared)),
        (own.clone(), own),
    ];
    for (first, second) in pairs {
        let (deposed, _) = open(&first).await;
        // Writes race with the takeover. Whatever was acknowledged must be in what the successor read.
        let writing = async {
            let mut acknowledged = 0;
            while try_write(&deposed, [put(1, &(acknowledged + 1).to_string())]).await.is_ok() {
                acknowledged += 1;
            }
            acknowledged
        };
        let taking_over = async {
            deposed.durable().wait_for(|&number| number >= 3).await.unwrap();
            open(&second).await
        };
        let (acknowledged, (store, recovered)) = tokio::join!(writing, taking_over);
        assert_eq!(recovered.applications[0].record.user(), acknowledged.to_string());
        assert_eq!(deposed.failed().await, StoreError::Fenced);
        write(&store, [put(2, "successor")]).await;
    }
    // A successor that has set the ACL and done nothing more is found out by the periodic check.
    let (idle, _) = open(&case.config(&[("hadoop.zk.timeout-ms", "500")])).await;
    let others = [Acl::new(Permission::READ | Permission::WRITE | Permission::ADMIN, AuthId::anyone())];
    case.client.set_acl(&case.path(""), &others, None).await.unwrap();
    assert_eq!(timeout(PATIENCE, idle.failed()).await.unwrap(), StoreError::Fenced);

    // A refusal that passes, as when ZooKeeper's leader is slow to apply the fence, only delays a successor.
    let (epoch, readable) = (case.path("/EpochNode"), Permission::READ | Permission::ADMIN);
    case.client.set_acl(&epoch, &[Acl::new(readable, AuthId::anyone())], None).await.unwrap();
    let config = case.config(&[("hadoop.zk.timeout-ms", "40000")]);
    let mut opening = Box::pin(config.open());
    assert!(timeout(Duration::from_secs(1), &mut opening).await.is_err());
    case.client.set_acl(&epoch, &Acls::anyone_all(), None).await.unwrap();
    write(&opening.await.unwrap().0, [put(3, "patient")]).await;

    let locked_out = case.config(&[(ROOT_ACL, "world:anyone:rwa"), ("hadoop.zk.timeout-ms", "500")]);
    let locked_out = locked_out.open().await.err().unwrap();
    assert!(locked_out.is_fatal() && locked_out.to_string().contains("root-node.acl"), "{locked_out}");
}

async fn logins(case: Case<'_>) {
    case.client.mkdir("/chroot", &OPEN).await.unwrap();
    let address = format!("{}/chroot", case.cluster.setting("hadoop.zk.address"));
    let address = ("hadoop.zk.address", address.as_str());
    let login = [address, ("hadoop.zk.auth", "digest:rm:secret"), ("hadoop.zk.acl", "auth::rwcda")];
    write(&open(&case.config(&login)).await.0, [put(1, "ada")]).await;
    assert_eq!(numbers(&open(&case.config(&login)).await.1), [1]);
    let node = format!("/chroot{}", case.application(1));
    assert_eq!(case.client.get_data(&node).await, Err(zookeeper_client::Error::NoAuth));
    assert!(case.config(&[address]).verify().await.unwrap_err().is_fatal());

    let mistyped = format!("{}s", address.1);
    let error = case.config(&[("hadoop.zk.address", &mistyped)]).open().await.err().unwrap();
    assert!(error.is_fatal() && error.to_string().contains("/chroots"), "{error}");
}

async fn unreadable_records(case: Case<'_>) {
    let client = &case.client;
    let writes = (1..=6).flat_map(|number| [put(number, "ada"), put_attempt(id(number).attempt(1))]);
    write(&open(&case.config(&[])).await.0, writes).await;
    client.set_acl(&case.path(""), &Acls::anyone_all(), None).await.unwrap();
    client.set_data(&case.application(1), &[0xff; 9], None).await.unwrap();
    client.set_data(&case.application(2), &record(9, "ada").write_to_bytes().unwrap(), None).await.unwrap();
    client.set_data(&format!("{}/{}", case.application(3), id(3).attempt(1)), b"", None).await.unwrap();
    client.create(&format!("{}/note", case.application(5)), b"foreign", &OPEN).await.unwrap();
    client.create(&case.path("/RMAppRoot/application_x"), b"", &OPEN).await.unwrap();
    client.create(&case.path("/AMRMTokenSecretManagerRoot"), &[0xff; 3], &OPEN).await.unwrap();
    let tokens = case.path("/RMDTSecretManagerRoot/RMDelegationTokensRoot");
    for token in ["RMDelegationToken_1", "2/RMDelegationToken_00/02", "2/RMDelegationToken_00/03"] {
        client.mkdir(&format!("{tokens}/{token}"), &OPEN).await.unwrap();
    }
    let everything = dump(client, &case.parent).await;
    let applications = dump(client, &case.path("/RMAppRoot")).await;
    let survey = case.config(&[]).survey().await.unwrap();
    assert_eq!((survey.applications.len(), survey.unreadable.len()), (3, 8));
    assert_eq!(dump(client, &case.parent).await, everything);

    let forbidden = [Acl::new(Permission::ADMIN, AuthId::anyone())];
    client.set_acl(&case.application(4), &forbidden, None).await.unwrap();
    let (store, recovered) = open(&case.config(&[])).await;
    assert_eq!(numbers(&recovered), [5, 6]);
    let causes = ["decoded", "record of", "no attempt", "not authorized", "no application id"];
    let causes = [&causes[..], &["no delegation token"; 3], &["a copy"]].concat();
    assert_eq!(recovered.unreadable.len(), causes.len());
    for (record, cause) in recovered.unreadable.iter().zip(causes) {
        assert!(record.reason.contains(cause), "{record:?}");
    }
    write(&store, (1..=4).map(|number| put(number, "usurper"))).await;
    write(&store, (1..=5).map(|number| Write::RemoveApplication(id(number)))).await;
    client.set_acl(&case.application(4), &Acls::anyone_all(), None).await.unwrap();
    assert_eq!(dump(client, &case.path("/RMAppRoot")).await, applications);
    assert_eq!(client.get_data(&case.path("/HeddleUnreadableMasterKeys_1")).await.unwrap().0, [0xff; 3]);
}

async fn versions(case: Case<'_>) {
    case.config(&[]).verify().await.unwrap();
    assert_eq!(case.client.check_stat(&case.parent).await, Ok(None));

    let range = [("yarn.resourcemanager.epoch", "10"), ("yarn.resourcemanager.epoch.range", "2")];
    for expected in [10, 11, 10] {
        assert_eq!(open(&case.config(&range)).await.1.epoch, expected);
    }
    let stored = case.client.get_data(&case.path("/EpochNode")).await.unwrap().0;
    assert_eq!(EpochProto::parse_from_bytes(&stored).unwrap().epoch(), 11);

    let path = case.path("/RMVersionNode");
    let version = |major, minor| {
        let version =
            VersionProto { major_version: Some(major), minor_version: Some(minor), ..Default::default() };
        version.write_to_bytes().unwrap()
    };
    case.client.set_data(&path, &version(1, 3), None).await.unwrap();
    case.reopen().await;
    assert_eq!(case.client.get_data(&path).await.unwrap().0, version(1, 5));

    case.client.set_data(&path, &version(2, 0), None).await.unwrap();
    let before = dump(&case.client, &case.parent).await;
    assert!(case.config(&[]).verify().await.unwrap_err().is_fatal());
    assert!(matches!(case.config(&[]).open().await, Err(StoreError::UnknownVersion { .. })));
    assert_eq!(dump(&case.client, &case.parent).await, before);
}

/// As by `yarn resourcemanager -remove-application-from-state-store`.
async fn outside_changes(case: Case<'_>) {
    let (store, _) = open(&case.config(&[])).await;
    write(&store, [put(1, "ada"), put(2, "ada")]).await;
    case.client.delete(&case.application(1), None).await.unwrap();
    write(&store, [put(3, "ada"), put_attempt(id(1).attempt(1)), Write::RemoveApplication(id(2))]).await;
    assert_eq!(numbers(&case.reopen().await), [3]);
}

async fn largest_record(case: Case<'_>) {
    let config = case.config(&[(SPLIT, "4")]);
    let sized = |number, size: usize| {
        let overhead = record(number, &"x".repeat(size)).compute_size() as usize - size;
        put(number, &"x".repeat(size - overhead))
    };
    let limit = config.record_limit();
    write(&open(&config).await.0, [sized(1, limit), sized(2, limit + 1), sized(3, limit), put(4, "ada")])
        .await;
    assert_eq!(numbers(&case.reopen().await), [1, 3, 4]);
}

async fn lost_answer(case: Case<'_>) {
    let (address, has_cut) = relay_that_loses_one_answer(case.cluster.zookeeper().address(), b"marked").await;
    let (store, _) = open(&case.config(&[("hadoop.zk.address", &address.to_string())])).await;
    write(&store, [put(1, "marked")]).await;
    assert!(has_cut.load(Ordering::SeqCst));
    write(&store, [put(2, "ada")]).await;
    assert_eq!(case.client.check_stat(&case.application(1)).await.unwrap().unwrap().version, 0);
    assert_eq!(numbers(&case.reopen().await), [1, 2]);
}

/// `--nocapture` shows the times.
async fn large_cluster(case: Case<'_>) {
    let config = case.config(&[]);
    let timed_open = async |what: &str| {
        let began = Instant::now();
        let opened = open(&config).await;
        println!("  opened {what} in {:.0?}", began.elapsed());
        opened
    };
    open(&config).await;
    let (store, _) = timed_open("an empty store").await;
    let user = "x".repeat(2048);
    let began = Instant::now();
    write(&store, (1..=10_000).flat_map(|number| [put(number, &user), put_attempt(id(number).attempt(1))]))
        .await;
    println!("  wrote 20,000 records in {:.0?}", began.elapsed());
    let (store, recovered) = timed_open("10,000 applications").await;
    assert_eq!(numbers(&recovered), (1..=10_000).collect::<Vec<_>>());
    assert!(recovered.applications.iter().all(|application| application.attempts.len() == 1));

    let nodes: Vec<_> =
        (0..50_000).map(|it| NodeId::new(format!("worker-{it:05}.rack.example.com"), 8041)).collect();
    write(&store, [Write::LiveNodes(nodes.clone())]).await;
    assert_eq!(timed_open("those and 50,000 nodes").await.1.live_nodes, Some(nodes));
    assert_eq!(case.reopen().await.live_nodes, None);
}

/// The server is killed, and then frozen for longer than a session, each time with writes in flight.
async fn outages(case: Case<'_>) {
    let config = case.config(&[("hadoop.zk.timeout-ms", "4000")]);
    let (server, (store, _)) = (case.cluster.zookeeper(), open(&config).await);
    let queue = |numbers: std::ops::Range<i32>| {
        numbers.map(|number| store.write(put(number, &"x".repeat(4096)))).max()
    };
    queue(1..2_000);
    store.durable().changed().await.unwrap();
    server.kill();
    queue(2_000..2_100);
    assert!(timeout(Duration::from_millis(300), case.config(&[]).open()).await.is_err());
    server.start();
    write(&store, [put(2_100, "ada")]).await;

    server.signal(Signal::STOP);
    queue(2_101..2_200);
    tokio::time::sleep(Duration::from_secs(6)).await;
    server.signal(Signal::CONT);
    write(&store, [put(2_200, "ada")]).await;
    assert_eq!(numbers(&case.reopen().await), (1..=2_200).collect::<Vec<_>>());
}
