//! Submission to a ResourceManager without nodes, where every job waits.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hadoop_protos::yarn::KillApplicationRequestProto;
use heddle_conf::Configuration;
use heddle_conf::addresses::RmService;
use heddle_conf::keys::job;
use heddle_conf::keys::job_master::KEEP_STAGING_PATTERN;
use heddle_mr_client::{
    EXECUTABLE_LINK, Error, JobClient, KillSwitch, Outcome, RunningJob, Show, Submission,
};
use heddle_mr_io::{Api, FileInput, FileOutput, Layout, Records, Shown, Splitting};
use heddle_mr_protocol::{CacheEntry, SplitInfo};
use heddle_records::field;
use heddle_resourcemanager::ResourceManager;
use heddle_rpc::protocols::client::FORCE_KILL_APPLICATION;
use heddle_rpc::{Link, Login, Retry};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

struct Site {
    dir: TempDir,
    conf: Configuration,
}

impl Site {
    async fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut conf = Configuration::from_pairs([("here", dir.path().display())]);
        conf.set("yarn.app.mapreduce.am.staging-dir", "${here}/staging")
            .set("mapreduce.input.fileinputformat.inputdir", "${here}/in*")
            .set("mapreduce.output.fileoutputformat.outputdir", "${here}/out")
            .set("yarn.scheduler.capacity.root.queues", "default")
            .set("yarn.scheduler.capacity.root.default.capacity", 100);
        for service in RmService::ALL {
            conf.set(service.key().name(), "127.0.0.1:0");
        }
        let manager = ResourceManager::bind(conf.clone()).await.unwrap();
        for (service, address) in manager.addresses() {
            conf.set(service.key().name(), address);
        }
        tokio::spawn(manager.run(CancellationToken::new()));
        for (name, content) in [("in1", "a\n"), ("in2", "bbb\n"), ("program", "version 0")] {
            fs::write(dir.path().join(name), content).unwrap();
        }
        Self { dir, conf }
    }

    async fn submit(&self, settings: &[(&str, &str)]) -> Result<RunningJob, Error> {
        let mut conf = self.conf.clone();
        for (name, value) in settings {
            conf.set(name, value);
        }
        JobClient::new(conf)?.submit(self.submission()).await
    }

    fn submission(&self) -> Submission {
        let layout = Layout::Text { key: Shown::of::<i32>(), value: Shown::of::<i32>() };
        Submission {
            executable: self.dir.path().join("program"),
            master_arguments: Vec::new(),
            input: Arc::new(FileInput::new(Records::Lines, Splitting::Blocks)),
            output: Arc::new(FileOutput { layout, api: Api::Mapreduce }),
        }
    }

    /// As `yarn application -kill` does, while the client follows.
    async fn kill(&self, job: &RunningJob) -> Outcome {
        let login = Login::simple(heddle_security::current_user(&self.conf).unwrap());
        let mut link = Link::to_resource_managers(&self.conf, RmService::Client, login).unwrap();
        let request = KillApplicationRequestProto {
            application_id: field(job.id().application()),
            ..Default::default()
        };
        link.call(FORCE_KILL_APPLICATION, &request, Retry::WhileUnavailable).await.unwrap();
        job.follow(Show::Nothing).await.unwrap()
    }

    fn users_folder(&self) -> PathBuf {
        self.dir.path().join("staging").join(heddle_security::current_user(&self.conf).unwrap())
    }

    fn staging(&self, job: &RunningJob) -> PathBuf {
        self.users_folder().join(format!(".staging/{}", job.id()))
    }

    fn job_conf(&self, job: &RunningJob) -> Configuration {
        Configuration::defaults().with_file(&self.staging(job).join("job.xml")).unwrap()
    }

    fn executable(&self, job: &RunningJob) -> PathBuf {
        let uris = self.job_conf(job).get(&job::CACHE_FILES).unwrap();
        let mut entries = uris.iter().map(|uri| CacheEntry::parse(uri).unwrap());
        entries
            .find(|entry| entry.link == EXECUTABLE_LINK)
            .unwrap()
            .path
            .strip_prefix("file:")
            .unwrap()
            .into()
    }

    /// Each version has another length, so that the test does not depend on the clock's resolution.
    async fn submit_version(&self, version: usize) -> RunningJob {
        let content = "v".repeat(version);
        fs::write(self.dir.path().join("program"), &content).unwrap();
        let job = self.submit(&[("heddle.mapreduce.client.kept-executables", "1")]).await.unwrap();
        assert_eq!(fs::read_to_string(self.executable(&job)).unwrap(), content);
        // Likewise for the order of versions.
        let age = std::time::UNIX_EPOCH + std::time::Duration::from_secs(version as u64);
        fs::File::open(self.executable(&job)).unwrap().set_modified(age).unwrap();
        job
    }
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn count(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[tokio::test]
async fn a_job_is_staged_privately_and_a_kill_removes_it() {
    let site = Site::start().await;
    let area = site.users_folder().join(".staging");
    fs::create_dir_all(&area).unwrap();
    fs::set_permissions(&area, fs::Permissions::from_mode(0o777)).unwrap();

    let job = site.submit(&[]).await.unwrap();
    assert_eq!((mode(&area), mode(&site.staging(&job))), (0o700, 0o700));
    let splits =
        SplitInfo::read_all(&fs::read(site.staging(&job).join("job.splitmetainfo")).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(splits.iter().map(|split| split.length)), [4, 2]);
    assert_eq!(site.job_conf(&job).get(&job::MAPS), Ok(2));

    let outcome = site.kill(&job).await;
    assert!(outcome.was_killed && !outcome.succeeded, "{outcome:?}");
    assert_eq!(count(&area), 0);
}

#[tokio::test]
async fn a_mistake_is_named_and_leaves_no_staging_folder() {
    let site = Site::start().await;
    for (key, value, expected) in [
        ("mapreduce.input.fileinputformat.inputdir", "${here}/absent", "absent"),
        ("mapreduce.output.fileoutputformat.outputdir", "${here}/in1", "in1 already exists"),
        ("mapreduce.job.max.map", "1", "the job has 2 maps"),
        ("mapreduce.job.priority", "URGENT", "VERY_HIGH"),
        ("mapreduce.client.output.filter", "SOME", "expected NONE"),
        ("tmpfiles", "${here}/missing.txt", "missing.txt"),
        ("tmpfiles", "${here}/in1#same,${here}/in2#same", "in1 has that name too"),
        ("tmparchives", "${here}/in1#heddle-job", "under that name"),
        ("mapreduce.job.queuename", "nowhere", "nowhere"),
        ("yarn.app.mapreduce.am.resource.mb", "99999999", "99999999"),
    ] {
        let error = site.submit(&[(key, value)]).await.err().unwrap().to_string();
        assert!(error.contains(expected), "{key}: {error}");
        assert_eq!(count(&site.users_folder().join(".staging")), 0, "{key}");
    }
    let too_many = [("tmpfiles", "${here}/in1"), ("mapreduce.job.cache.limit.max-resources", "1")];
    assert!(site.submit(&too_many).await.err().unwrap().to_string().contains("brings 2 files"));
}

#[tokio::test]
async fn an_executable_is_copied_once_and_stays_while_any_job_uses_it() {
    let site = Site::start().await;
    let first = site.submit_version(1).await;
    let again = site.submit(&[]).await.unwrap();
    let oldest = site.executable(&first);
    assert_eq!(site.executable(&again), oldest);

    site.kill(&first).await;
    site.kill(&site.submit_version(2).await).await;
    site.kill(&site.submit_version(3).await).await;
    assert!(oldest.exists());
    assert_eq!(count(oldest.parent().unwrap()), 2);

    site.kill(&again).await;
    site.submit_version(4).await;
    assert_eq!(count(oldest.parent().unwrap()), 1);
}

#[tokio::test]
async fn an_interrupted_staging_leaves_no_folder() {
    let (site, switch) = (Site::start().await, KillSwitch::default());
    switch.pull();
    let ended = JobClient::new(site.conf.clone()).unwrap().run_until(site.submission(), &switch).await;
    assert!(matches!(ended, Err(Error::Cancelled)), "{ended:?}");
    assert_eq!(count(&site.users_folder().join(".staging")), 0);
}

#[tokio::test]
async fn with_none_kept_the_executable_goes_with_its_job() {
    let site = Site::start().await;
    let job = site.submit(&[("heddle.mapreduce.client.kept-executables", "0")]).await.unwrap();
    assert_eq!(site.executable(&job).parent(), Some(&*site.staging(&job)));
    assert_eq!(count(&site.users_folder()), 1);
}

#[tokio::test]
async fn a_killed_master_gets_time_to_deliver_its_history() {
    let site = Site::start().await;
    let job = site.submit(&[]).await.unwrap();
    let history = site.staging(&job).join(format!("{}_1.jhist", job.id()));
    fs::write(&history, "").unwrap();
    let mut killing = std::pin::pin!(site.kill(&job));
    assert!(tokio::time::timeout(std::time::Duration::from_millis(300), &mut killing).await.is_err());
    fs::remove_file(history).unwrap();
    assert!(killing.await.was_killed && !site.staging(&job).exists());
}

#[tokio::test]
async fn a_cached_folder_is_public_only_if_all_that_it_holds_is() {
    let (site, folder) = (Site::start().await, TempDir::new_in("/tmp").unwrap());
    let (file, name) = (folder.path().join("file"), folder.path().display().to_string());
    fs::write(&file, "").unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    for (mode, expected) in [(0o644, "true"), (0o600, "false")] {
        fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
        let job = site.submit(&[(job::CACHE_FILES.name(), &name)]).await.unwrap();
        let visibilities = site.job_conf(&job).raw(job::CACHE_FILE_VISIBILITIES.name()).unwrap().to_owned();
        assert_eq!(
            visibilities.replacen("false", "", 1).trim_matches(','),
            expected,
            "beside the executable"
        );
    }
}

#[tokio::test]
async fn a_pattern_keeps_only_the_staging_folders_that_it_matches() {
    let site = Site::start().await;
    for (pattern, is_kept) in [(r"\Qjob_\E(?=\d)", true), ("other", false), ("*invalid", true)] {
        let job = site.submit(&[(KEEP_STAGING_PATTERN.name(), pattern)]).await.unwrap();
        site.kill(&job).await;
        assert_eq!(site.staging(&job).exists(), is_kept, "{pattern}");
    }
}
