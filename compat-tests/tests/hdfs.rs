//! Heddle's HDFS client against stock HDFS.

use std::fs;
use std::sync::atomic::Ordering;
use std::time::Duration;

use compat_tests::{Cluster, NAMESERVICE, relay_that_loses_one_answer};
use futures::TryStreamExt;
use heddle_conf::Configuration;
use heddle_fs::{Content, Existing, FileStatus, FileSystem, FileSystems, FsError, Location};
use tokio::time::timeout;

struct Reader(FileSystems);

impl Reader {
    fn new(cluster: &Cluster) -> Self {
        Self::with(cluster, &["dfs.client.max.block.acquire.failures"], 20)
    }

    /// With the NameNode ids spaced as site files often have them.
    fn with(cluster: &Cluster, keys: &[&str], value: u32) -> Self {
        let mut conf = Configuration::from_pairs([
            ("fs.defaultFS".into(), format!("hdfs://{NAMESERVICE}")),
            (format!("dfs.ha.namenodes.{NAMESERVICE}"), "nn0, nn1".into()),
            ("fs.viewfs.mounttable.view.link./mounted".into(), format!("hdfs://{NAMESERVICE}/data")),
            ("fs.viewfs.mounttable.view.linkFallback".into(), format!("hdfs://{NAMESERVICE}/")),
            ("dfs.client.retry.window.base".into(), "500".into()),
            ("ipc.client.connect.max.retries".into(), "1".into()),
        ]);
        keys.iter().for_each(|key| _ = conf.set(key, value));
        for id in ["nn0", "nn1"] {
            let key = format!("dfs.namenode.rpc-address.{NAMESERVICE}.{id}");
            conf.set(&key, cluster.setting(&key));
        }
        Self(FileSystems::new(&conf).unwrap())
    }

    async fn find(&self, user: &str, path: &str) -> (FileSystem, Location) {
        let location = self.0.qualify(&path.parse().unwrap()).unwrap();
        (self.0.get(&location, user).await.unwrap(), location)
    }

    async fn list(&self, path: &str) -> Vec<FileStatus> {
        let (file_system, location) = self.find("ada", path).await;
        file_system.list(&location).await.unwrap()
    }

    async fn rename(&self, folder: &str, from: &str, to: &str) -> Result<(), FsError> {
        let (file_system, folder) = self.find("ada", folder).await;
        file_system.rename(&folder.join(from)?, &folder.join(to)?, Existing::Replace).await
    }

    async fn read(&self, user: &str, path: &str) -> Result<Vec<u8>, FsError> {
        let (file_system, location) = self.find(user, path).await;
        let status = file_system.status(&location).await?;
        let Content::Remote(pieces) = file_system.open(&status).await? else { panic!("{location} is local") };
        let content = pieces.try_collect::<Vec<_>>().await?.concat();
        assert_eq!(content.len() as u64, status.length);
        Ok(content)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn files_are_read_as_their_user_through_failovers() {
    let cluster = Cluster::builder().hdfs_ha().set("dfs.blocksize", 1 << 20).set("dfs.ls.limit", 2).start();
    let blocks: Vec<u8> = (0..900_000u32).flat_map(u32::to_be_bytes).collect();
    let data = cluster.dir().join("data");
    fs::create_dir_all(data.join("folder")).unwrap();
    for (name, content) in
        [("blocks", &blocks[..]), ("empty", b""), ("secret", b"ada's"), ("with +#", b"odd")]
    {
        fs::write(data.join(name), content).unwrap();
    }
    cluster.hdfs(["dfs", "-put", "data", "/data"]).succeed();
    cluster.hdfs(["dfs", "-chmod", "600", "/data/secret"]).succeed();
    cluster.hdfs(["dfs", "-chown", "ada", "/data/secret"]).succeed();
    let reader = Reader::new(&cluster);

    let describe = |status: FileStatus| {
        let kind = if status.is_folder { "directory" } else { "regular file" };
        let FileStatus { location, length, modified, permissions, .. } = status;
        format!("{} {kind} {length} {modified} {permissions:o}\n", location.name().unwrap())
    };
    let listing: String = reader.list("/data").await.into_iter().map(describe).collect();
    assert_eq!(listing, cluster.hdfs(["dfs", "-stat", "%n %F %b %Y %a", "/data/*"]).succeed().stdout);

    let first = cluster.name_nodes()[0].address();
    for folder in [
        "/data",
        &format!("hdfs://{NAMESERVICE}:8020/data"),
        &format!("hdfs://{first}/data"),
        "viewfs://view/mounted",
    ] {
        assert!(reader.read("bob", &format!("{folder}/blocks")).await.unwrap() == blocks, "{folder}");
        assert_eq!(reader.list(folder).await[0].location.name(), Some("blocks"));
    }
    assert_eq!(reader.read("bob", "/data/empty").await.unwrap(), b"");
    assert_eq!(reader.read("bob", "/data/with +#").await.unwrap(), b"odd");
    assert!(matches!(reader.read("bob", "/data/absent").await, Err(FsError::NotFound(_))));

    assert_eq!(reader.read("ada", "/data/secret").await.unwrap(), b"ada's");
    let denied = reader.read("bob", "/data/secret").await.unwrap_err();
    assert!(matches!(denied, FsError::PermissionDenied { .. }), "{denied}");
    assert!(
        denied.to_string().contains("user=bob, access=READ") && !denied.to_string().contains('\n'),
        "{denied}"
    );

    cluster.hdfs(["dfs", "-mkdir", "-p", "/closed/open/folder"]).succeed();
    cluster.hdfs(["dfs", "-chmod", "700", "/closed"]).succeed();
    for (path, is_reachable) in [("/data/folder", true), ("/closed/open/folder", false)] {
        let (file_system, folder) = reader.find("bob", path).await;
        assert_eq!(file_system.is_reachable_by_all(folder).await.unwrap(), is_reachable);
    }

    let lengths = [0, 5, 1 << 20, (1 << 20) + 5];
    cluster.java("OpenFiles").args(lengths.map(|length: usize| length.to_string())).succeed();
    for length in lengths {
        for name in ["closed", ".snapshot/s/closed"] {
            assert_eq!(reader.read("bob", &format!("/lengths/{name}-{length}")).await.unwrap().len(), length);
        }
        for name in ["open", "appended"] {
            let outcome = reader.read("bob", &format!("/lengths/{name}-{length}")).await.map(|all| all.len());
            assert!(outcome.unwrap_err().to_string().ends_with("is still being written"), "{name}-{length}");
            let (file_system, file) = reader.find("bob", &format!("/lengths/{name}-{length}")).await;
            assert!(
                file_system.read_flushed(&file).await.unwrap() == [&vec![b'x'; length][..], b"y"].concat()
            );
        }
    }

    // A change whose answer is lost is made once, and succeeds.
    cluster.hdfs(["dfs", "-mkdir", "-p", "/own/a"]).succeed();
    cluster.hdfs(["dfs", "-chown", "-R", "ada", "/own"]).succeed();
    let (relay, has_cut) = relay_that_loses_one_answer(first, b"rename2").await;
    reader.rename(&format!("hdfs://{relay}/own"), "a", "b").await.unwrap();
    assert!(has_cut.load(Ordering::SeqCst));

    // Each time a client that is already connected, then a new one, which tries the first NameNode first.
    cluster.activate_name_node(1);
    for reader in [&reader, &Reader::new(&cluster)] {
        assert!(reader.read("bob", "/data/blocks").await.unwrap() == blocks);
    }
    // An observer refuses changes in words of its own.
    cluster.hdfs(["haadmin", "-transitionToObserver", "nn0"]).succeed();
    let refusal = reader.rename(&format!("hdfs://{first}/own"), "b", "c").await.unwrap_err().to_string();
    assert!(refusal.contains("ObserverRetryOnActiveException"), "{refusal}");
    Reader::new(&cluster).rename("/own", "b", "c").await.unwrap();

    cluster.name_nodes()[0].kill();
    for reader in [&reader, &Reader::new(&cluster)] {
        assert_eq!(reader.read("ada", "/data/secret").await.unwrap(), b"ada's");
    }
    let down = reader.read("ada", &format!("hdfs://{first}/data/secret")).await.unwrap_err().to_string();
    assert!(down.contains(&first.to_string()) && down.contains("refused"), "{down}");

    cluster.data_node().kill();
    let lost = Reader::with(&cluster, &["dfs.client.max.block.acquire.failures"], 0)
        .read("bob", "/data/blocks")
        .await;
    assert!(lost.unwrap_err().to_string().contains("no DataNode could deliver offset 0"));

    // A read outlasts the restart of its only DataNode.
    let (file_system, location) = reader.find("bob", "/data/blocks").await;
    let status = file_system.status(&location).await.unwrap();
    let Content::Remote(mut pieces) = file_system.open(&status).await.unwrap() else { panic!("it is local") };
    assert!(timeout(Duration::from_millis(200), pieces.try_next()).await.is_err());
    cluster.data_node().start();
    let mut content = pieces.try_next().await.unwrap().unwrap().to_vec();
    // And again, in the middle of the file.
    cluster.data_node().kill();
    cluster.data_node().spawn();
    content.extend(pieces.try_collect::<Vec<_>>().await.unwrap().concat());
    assert!(content == blocks);

    // Without a DataNode, a restarted NameNode stays in safe mode and asks its clients to come back.
    cluster.data_node().kill();
    cluster.name_nodes()[1].kill();
    cluster.name_nodes()[0].start();
    cluster.activate_name_node(0);
    let attempts = ["dfs.client.retry.max.attempts", "dfs.client.failover.max.attempts"];
    let busy = Reader::with(&cluster, &attempts, 0).read("ada", "/data/secret").await;
    assert!(busy.unwrap_err().to_string().contains("RetriableException"));
    cluster.data_node().spawn();
    assert_eq!(reader.read("ada", "/data/secret").await.unwrap(), b"ada's");
}
