//! A `YarnChild`'s options and class path, as Hadoop's master words them.

use std::collections::HashMap;

use heddle_conf::assignments::{Variables, append};
use heddle_conf::keys::{job, job_master as keys};
use heddle_conf::{ConfError, Configuration, Key};
use heddle_mr_protocol::{CacheEntry, TaskKind, heap_ratio, java_options, task_resource};

/// The command up to its class.
pub fn command(conf: &Configuration, kind: TaskKind) -> Result<String, ConfError> {
    let mut words = vec!["$JAVA_HOME/bin/java".to_owned(), java_options(conf, kind)?];
    if !words[1].contains("-Xmx") {
        let heap_mb = task_resource(conf, kind)?.memory_mb as f32 * heap_ratio(conf)?;
        words.push(format!("-Xmx{}m", heap_mb.ceil()));
    }
    if conf.get(&keys::ADD_OPENS)? {
        words.push("<ADD_OPENS>".into());
    }
    words.push("-Djava.io.tmpdir=$PWD/tmp".into());
    words.extend(log_options(conf, kind)?);
    if kind == TaskKind::Reduce && conf.get(&keys::SHUFFLE_LOG)? {
        words.extend(shuffle_log_options(conf)?);
    }
    Ok(words.join(" "))
}

pub fn log_level(conf: &Configuration, kind: TaskKind) -> Result<String, ConfError> {
    conf.get(if kind == TaskKind::Map { &keys::MAP_LOG_LEVEL } else { &keys::REDUCE_LOG_LEVEL })
}

/// A log's size in bytes, its number of backups, and its appender.
fn log_limits(
    conf: &Configuration,
    limit_kb: &Key<i64>,
    backups: &Key<i64>,
) -> Result<(i64, i64, &'static str), ConfError> {
    let (bytes, backups) = (conf.get(limit_kb)?.saturating_mul(1024), conf.get(backups)?);
    Ok((bytes, backups, if bytes > 0 && backups > 0 { ROLLING_APPENDER } else { "CLA" }))
}

const ROLLING_APPENDER: &str = "CRLA";

fn log_options(conf: &Configuration, kind: TaskKind) -> Result<Vec<String>, ConfError> {
    let file = conf.get(&keys::LOG4J_FILE)?.unwrap_or_else(|| "container-log4j.properties".into());
    let file = CacheEntry::parse(&file).map_err(|reason| conf.invalid(&keys::LOG4J_FILE, reason))?;
    let (bytes, backups, appender) = log_limits(conf, &keys::LOG_LIMIT_KB, &keys::LOG_BACKUPS)?;
    let mut options = vec![
        format!("-Dlog4j.configuration={}", file_name(&file.path)),
        "-Dyarn.app.container.log.dir=<LOG_DIR>".into(),
        format!("-Dyarn.app.container.log.filesize={bytes}"),
    ];
    if appender == ROLLING_APPENDER {
        options.push(format!("-Dyarn.app.container.log.backups={backups}"));
    }
    options.push(format!("-Dhadoop.root.logger={},{appender}", log_level(conf, kind)?));
    options.push("-Dhadoop.root.logfile=syslog".into());
    Ok(options)
}

fn shuffle_log_options(conf: &Configuration) -> Result<[String; 4], ConfError> {
    let (bytes, backups, appender) =
        log_limits(conf, &keys::SHUFFLE_LOG_LIMIT_KB, &keys::SHUFFLE_LOG_BACKUPS)?;
    let options = [
        format!("logger={},shuffle{appender}", log_level(conf, TaskKind::Reduce)?),
        "logfile=syslog.shuffle".into(),
        format!("log.filesize={bytes}"),
        format!("log.backups={backups}"),
    ];
    Ok(options.map(|option| format!("-Dyarn.app.mapreduce.shuffle.{option}")))
}

/// `CLASSPATH`, and the variables that go with it.
pub fn class_path(conf: &Configuration) -> Result<Variables, ConfError> {
    let is_user_first = conf.get(&keys::USER_CLASSES_FIRST)?;
    let of_job = if conf.get(&keys::JOB_CLASS_LOADER)? { "APP_CLASSPATH" } else { "CLASSPATH" };
    let mut hadoops =
        if conf.get(&keys::FRAMEWORK)?.is_none() { conf.get(&keys::YARN_CLASSPATH)? } else { vec![] };
    hadoops.extend(conf.get(&keys::MAPREDUCE_CLASSPATH)?);
    let mut users = ["job.jar/*", "job.jar/classes/", "job.jar/lib/*", "$PWD/*"].map(String::from).to_vec();
    users.extend(entries_besides_jars(conf, &keys::CLASSPATH_FILES, &job::CACHE_FILES)?);
    users.extend(entries_besides_jars(conf, &keys::CLASSPATH_ARCHIVES, &job::CACHE_ARCHIVES)?);

    let mut variables = Variables::from([(of_job.into(), "$PWD".into())]);
    let mut parts = [("CLASSPATH", hadoops), (of_job, users)];
    if is_user_first {
        parts.reverse();
        variables.insert("CLASSPATH_PREPEND_DISTCACHE".into(), "true".into());
    }
    for (name, entries) in parts {
        entries.iter().for_each(|entry| append(&mut variables, name, entry));
    }
    Ok(variables)
}

/// `$PWD/*` covers the jars. Anything else is named by its link.
fn entries_besides_jars(
    conf: &Configuration,
    on_class_path: &Key<Vec<String>>,
    cache: &Key<Vec<String>>,
) -> Result<Vec<String>, ConfError> {
    let is_no_jar = |link: &String| !link.to_lowercase().ends_with(".jar");
    // The two keys may differ in how much of the file system's name they give.
    let without_file_system =
        |text: &str| text.parse::<heddle_fs::Location>().map_or(text.into(), |it| it.path().to_owned());
    let cached = conf.get(cache)?.into_iter().filter_map(|uri| CacheEntry::parse(&uri).ok());
    let links: HashMap<_, _> =
        cached.filter(|it| is_no_jar(&it.link)).map(|it| (without_file_system(&it.path), it.link)).collect();
    let link_of = |path: String| {
        links.get(&without_file_system(&path)).cloned().unwrap_or_else(|| file_name(&path).into())
    };
    let links = conf.get(on_class_path)?.into_iter().map(link_of).filter(is_no_jar);
    Ok(links.map(|link| format!("$PWD/{link}")).collect())
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conf(pairs: &[(&str, &str)]) -> Configuration {
        let short = [("yarn.application.classpath", "yarn"), ("mapreduce.application.classpath", " a,\n b")];
        Configuration::from_pairs(short.iter().chain(pairs).copied())
    }

    #[test]
    fn the_heap_follows_the_container_unless_the_options_give_it() {
        let conf = conf(&[("mapreduce.map.memory.mb", "2000"), ("mapreduce.reduce.java.opts", "-Xmx1g")]);
        assert!(command(&conf, TaskKind::Map).unwrap().contains(" -Xmx1600m -Djava.io.tmpdir"));
        assert_eq!(command(&conf, TaskKind::Reduce).unwrap().matches("-Xmx").count(), 1);
    }

    #[test]
    fn a_log_rolls_only_with_a_size_and_backups() {
        let mut conf = conf(&[("mapreduce.task.userlog.limit.kb", "2"), ("mapreduce.map.log.level", "WARN")]);
        assert!(
            command(&conf, TaskKind::Map).unwrap().contains("filesize=2048 -Dhadoop.root.logger=WARN,CLA")
        );
        conf.set("yarn.app.mapreduce.task.container.log.backups", 3);
        assert!(command(&conf, TaskKind::Map).unwrap().contains("backups=3 -Dhadoop.root.logger=WARN,CRLA"));
    }

    #[test]
    fn the_jobs_classes_follow_hadoops_unless_it_asks_otherwise() {
        const USERS: &str = "job.jar/*:job.jar/classes/:job.jar/lib/*:$PWD/*";
        let path = |pairs, name| class_path(&conf(pairs)).unwrap()[name].replace(USERS, "USERS");
        assert_eq!(path(&[], "CLASSPATH"), "$PWD:yarn:a:b:USERS");
        assert_eq!(
            path(&[("mapreduce.job.user.classpath.first", "true")], "CLASSPATH"),
            "$PWD:USERS:yarn:a:b"
        );
        assert_eq!(
            path(&[("mapreduce.application.framework.path", "/f.tgz#a")], "CLASSPATH"),
            "$PWD:a:b:USERS"
        );
        let apart = [("mapreduce.job.classloader", "true")];
        assert_eq!([path(&apart, "CLASSPATH"), path(&apart, "APP_CLASSPATH")], ["yarn:a:b", "$PWD:USERS"]);
        let cached = [
            ("mapreduce.job.classpath.files", "/s/libjars,/s/x.JAR,/s/y.zip,/s/z"),
            ("mapreduce.job.cache.files", "hdfs://n/s/libjars/*,hdfs://n/s/x.JAR,hdfs://n/s/y.zip#why"),
        ];
        assert_eq!(path(&cached, "CLASSPATH"), "$PWD:yarn:a:b:USERS:$PWD/libjars/*:$PWD/why:$PWD/z");
    }
}
