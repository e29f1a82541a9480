//! Handing a finished job's history to the history server, by the folder that it watches.
//!
//! The files are written anew, not renamed: the server may read them by the group that they inherit there.

use std::io;

use heddle_conf::addresses::{Scheme, web_address_key};
use heddle_conf::keys::job_master as keys;
use heddle_conf::{ConfError, Configuration, Daemon, HostPort};
use heddle_fs::{CreateOptions, Existing, FileSystem, Location};
use heddle_mr_io::Error;
use heddle_mr_protocol::{Counters, JobCounter, TaskKind, task_resource};

use super::summary::{Summary, Usage};
use crate::setting::Setting;

/// Every user adds a folder, and none may remove another's.
const SHARED_FOLDER_MODE: u32 = 0o1777;
/// The least with which the user can write and the server's group can move the files.
const USER_FOLDER_MODE: u32 = 0o770;
const REDACTION: &str = "*********(redacted)";

pub async fn deliver(setting: &Setting, summary: &Summary, counters: &Counters) -> Result<(), Error> {
    let (conf, job) = (setting.conf(), setting.container.job());
    let mode = u32::from_str_radix(&conf.get(&keys::HISTORY_MODE)?, 8)
        .map_err(|_| conf.invalid(&keys::HISTORY_MODE, "expected octal digits"))?;
    let mode = mode | USER_FOLDER_MODE;
    let (fs, folder) = user_folder(setting, mode).await?;
    let options =
        CreateOptions { permissions: Some(mode), existing: Existing::Replace, ..Default::default() };
    let places = |name: String| Ok::<_, Error>((folder.join(&format!("{name}_tmp"))?, folder.join(&name)?));
    let summary_file = places(format!("{job}.summary"))?;
    let conf_file = places(format!("{job}_conf.xml"))?;
    let history_file = places(summary.file_name(job, conf.get(&keys::HISTORY_NAME_LIMIT)?))?;

    let usage = |kind, counter: JobCounter| {
        let slot_millis = counters.get(counter).unwrap_or(0);
        task_resource(conf, kind).map(|resource| Usage { memory_mb: resource.memory_mb, slot_millis })
    };
    let maps = usage(TaskKind::Map, JobCounter::SlotsMillisMaps)?;
    let reduces = usage(TaskKind::Reduce, JobCounter::SlotsMillisReduces)?;
    let put = async |(temporary, lasting): &(Location, Location), content: Vec<u8>| {
        fs.write(temporary, content, options).await?;
        Ok(fs.rename(temporary, lasting, Existing::Replace).await?)
    };
    tokio::try_join!(
        put(&summary_file, summary.file_content(job, maps, reduces)),
        put(&conf_file, redacted(conf)?.to_job_xml().into()),
        copy_history(setting, history_file.0.clone(), options),
    )?;
    // The server takes this name as the sign that all three are there.
    Ok(fs.rename(&history_file.0, &history_file.1, Existing::Replace).await?)
}

/// The job's page on the history server.
pub fn url(setting: &Setting) -> Result<String, ConfError> {
    let conf = setting.conf();
    let (scheme, web) =
        (Scheme::of(conf, Daemon::HistoryServer), web_address_key(conf, Daemon::HistoryServer));
    let server = conf.get(&keys::HISTORY_ADDRESS)?;
    let host = if server.is_wildcard() { &*setting.container.node.host } else { &server.host };
    let address = HostPort::new(host, conf.get(web)?.port);
    Ok(format!("{scheme}://{address}/jobhistory/job/{}", setting.container.job()))
}

async fn user_folder(setting: &Setting, mode: u32) -> Result<(FileSystem, Location), Error> {
    let (conf, files) = (setting.conf(), &setting.job.files);
    let shared = files.resolve(&conf.get(&keys::HISTORY_FOLDER)?)?;
    let (fs, own) = (files.of(&shared).await?, shared.join(&setting.container.user)?);
    let create = async |folder, mode| {
        fs.mkdirs(folder, None).await?;
        fs.set_permissions(folder, mode).await
    };
    if !fs.exists(&own).await? {
        if !fs.exists(&shared).await? {
            if !conf.get(&keys::CREATE_HISTORY_FOLDER)? {
                return Err(conf
                    .invalid(&keys::CREATE_HISTORY_FOLDER, format!("{shared} does not exist"))
                    .into());
            }
            // Another user's master may be creating it too, and then owns it.
            _ = create(&shared, SHARED_FOLDER_MODE).await;
        }
        create(&own, mode).await?;
    }
    Ok((fs, own))
}

fn redacted(conf: &Configuration) -> Result<Configuration, ConfError> {
    let mut redacted = conf.clone();
    for name in conf.get(&keys::REDACTED)? {
        redacted.set(&name, REDACTION);
    }
    Ok(redacted)
}

async fn copy_history(setting: &Setting, to: Location, options: CreateOptions) -> Result<(), Error> {
    let (files, from) =
        (setting.job.files.clone(), setting.staging.history(setting.container.master_attempt()));
    let copy = move || {
        let mut writer = files.create(&to, options)?;
        io::copy(&mut files.open(&from, 0..u64::MAX)?, &mut writer)?;
        Ok(writer.close()?)
    };
    tokio::task::spawn_blocking(copy).await.map_err(io::Error::other)?
}
