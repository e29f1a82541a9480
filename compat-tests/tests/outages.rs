//! What a ResourceManager does when its store is away and no election decides for it.

use std::{fs, thread};

use compat_tests::{Cluster, Elector, Kind, Probe, Store, wait_until};
use hadoop_protos::ha::{GetServiceStatusRequestProto, HAServiceStateProto};
use hadoop_protos::yarn::ContainerLaunchContextProto;
use heddle_rpc::protocols::ha_service::GET_SERVICE_STATUS;
use heddle_rpc::{Login, class};

#[test]
fn a_manually_chosen_leader_stops_claiming_the_lead_without_zookeeper_and_then_goes_on() {
    let builder = Cluster::builder().pair([Kind::Heddle; 2], Elector::Manual);
    let cluster = builder.set("hadoop.zk.timeout-ms", 4000).start();
    let leader = cluster.active();
    let before = leader.probe().submit_unmanaged("before", ContainerLaunchContextProto::new()).unwrap();

    cluster.zookeeper().kill();
    wait_until("it stops claiming", || leader.state() == Some(HAServiceStateProto::STANDBY));
    cluster.zookeeper().start();
    leader.wait_until_active();
    assert!(leader.probe().applications().contains_key(&before));
}

#[test]
fn an_activation_reads_the_admin_acl_again() {
    let builder = Cluster::builder().pair([Kind::Heddle; 2], Elector::ActiveStandby);
    let cluster = builder.set("yarn.admin.acl", "probe,bob").start();
    let (leader, standby) = (cluster.active(), cluster.active().other());
    let as_bob = Probe::new(&standby.address().to_string(), Login::simple("bob"));
    let ask = || as_bob.try_call(GET_SERVICE_STATUS, GetServiceStatusRequestProto::new());
    assert!(ask().is_ok());

    standby.set("yarn.admin.acl", "probe");
    leader.stop();
    standby.wait_until_active();
    assert!(ask().unwrap_err().remote().unwrap().is(class::ACCESS_CONTROL));
}

#[test]
fn a_lone_resource_manager_outlasts_a_store_that_fails_for_a_while() {
    let cluster = Cluster::builder().resource_manager(Kind::Heddle).store(Store::Files).start();
    let (daemon, probe) = (cluster.resource_manager(), cluster.probe());
    let submit = |name| probe.submit_unmanaged(name, ContainerLaunchContextProto::new());
    let before = submit("before").unwrap();

    let (store, aside) = (cluster.dir().join("store"), cluster.dir().join("aside"));
    fs::rename(&store, &aside).unwrap();
    fs::write(&store, "in the way").unwrap();
    thread::scope(|scope| {
        let during = scope.spawn(|| submit("during"));
        daemon.wait_until("it fails twice", || daemon.log().matches("calls wait until").count() >= 2);
        // In one step, or it could open an empty store in between.
        let (here, exchange) = (rustix::fs::CWD, rustix::fs::RenameFlags::EXCHANGE);
        rustix::fs::renameat_with(here, &aside, here, &store, exchange).unwrap();
        assert!(during.join().unwrap().unwrap_err().remote().unwrap().is(class::RETRIABLE));
    });
    let after = submit("after").unwrap();
    assert!(probe.applications().into_keys().eq([before, after]));
}

#[test]
fn a_lone_resource_manager_waits_at_its_start_for_hdfs_to_leave_safe_mode() {
    let cluster = Cluster::builder().hdfs().resource_manager(Kind::Heddle).store(Store::Files).start();
    let daemon = cluster.resource_manager();
    daemon.stop();
    daemon.set("yarn.resourcemanager.fs.state-store.uri", cluster.setting("fs.defaultFS") + "/store");
    cluster.hdfs(["dfsadmin", "-safemode", "enter"]).succeed();
    daemon.spawn();
    daemon.wait_until("it fails twice", || daemon.log().matches("SafeModeException").count() >= 2);
    cluster.hdfs(["dfsadmin", "-safemode", "leave"]).succeed();
    daemon
        .wait_until("it is active again", || daemon.log().matches("ResourceManager is active").count() == 2);
    cluster.probe().submit_unmanaged("after", ContainerLaunchContextProto::new()).unwrap();
}
