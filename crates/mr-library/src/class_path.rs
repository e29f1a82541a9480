//! The obstacles on a job's class path, which its master shares with its tasks.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use heddle_conf::Configuration;
use heddle_conf::keys::{job_master, streaming};
use heddle_formats::Codec;

use crate::Obstacle;
use crate::jar_table::mentions;

/// Hadoop uses every codec that such a file names, with no setting.
const CODEC_SERVICES: &str = "META-INF/services/org.apache.hadoop.io.compress.CompressionCodec";
const MAX_SERVICES_BYTES: u64 = 1 << 20;
/// How the names of the jars with the library classes begin.
const LIBRARY_JARS: [&str; 2] = ["hadoop-common-", "hadoop-mapreduce-client-core-"];
const JOB_JAR_FOLDER: &str = "job.jar";

/// The jars and folders that Java would search, in order.
pub(crate) struct ClassPath<'a> {
    /// The container's.
    folder: &'a Path,
    places: Vec<PathBuf>,
}

impl<'a> ClassPath<'a> {
    pub fn of(conf: &Configuration, folder: &'a Path) -> Self {
        // The second is the job class loader's.
        let lists =
            ["CLASSPATH", "APP_CLASSPATH"].into_iter().filter_map(|name| conf.environment().var(name));
        let entries = lists.flat_map(|list| list.split(':'));
        Self { folder, places: entries.flat_map(|entry| heddle_jvm::jars(&folder.join(entry))).collect() }
    }

    /// Refuses a job whose own classes come before Hadoop's.
    pub fn check_order(&self, conf: &Configuration) -> Result<(), Obstacle> {
        let is_own_first =
            conf.get(&job_master::JOB_CLASS_LOADER)? || conf.get(&job_master::USER_CLASSES_FIRST)?;
        let is_library = |place: &PathBuf| {
            let name = place.file_name().unwrap_or_default().to_string_lossy();
            LIBRARY_JARS.iter().any(|start| name.starts_with(start))
        };
        let last_library = self.places.iter().rposition(is_library).filter(|_| !is_own_first);
        let early = &self.places[..last_library.unwrap_or(self.places.len())];

        let job_jar = self.folder.join(JOB_JAR_FOLDER);
        // The streaming client, which always sets this key, sends Hadoop's own jar as the job's.
        let is_streaming = conf.get(&streaming::INPUT_WRITER.of("map"))?.is_some();
        let could_shadow = |place: &&PathBuf| match place.parent() {
            _ if place.is_dir() => place.join("org/apache/hadoop").exists(),
            Some(parent) if parent == job_jar => !is_streaming,
            parent => parent == Some(self.folder) || place.starts_with(&job_jar),
        };
        early.iter().find(could_shadow).map_or(Ok(()), |place| Err(Obstacle::Shadow(place.clone())))
    }

    /// Refuses a codec that Heddle lacks. It may claim any ending of a file's name, even `.gz`.
    pub fn check_codecs(&self) -> Result<(), Obstacle> {
        for place in &self.places {
            let services = codec_services(place);
            let services =
                services.map_err(|error| Obstacle::unreadable(format!("{}: {error}", place.display())))?;
            let mut classes = services.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
            if let Some(class) =
                classes.find(|class| !class.is_empty() && Codec::from_class_name(class).is_none())
            {
                return Err(Obstacle::RegisteredCodec { place: place.clone(), class: class.into() });
            }
        }
        Ok(())
    }
}

/// Empty where there is no such file.
fn codec_services(place: &Path) -> io::Result<String> {
    use io::Read;
    if place.is_dir() {
        let file = place.join(CODEC_SERVICES);
        return if file.exists() { fs::read_to_string(file) } else { Ok(String::new()) };
    }
    let jar = File::open(place)?;
    if !mentions(&jar, CODEC_SERVICES)? {
        return Ok(String::new());
    }
    match zip::ZipArchive::new(BufReader::new(jar))?.by_name(CODEC_SERVICES) {
        Err(zip::result::ZipError::FileNotFound) => Ok(String::new()),
        entry => io::read_to_string(entry?.take(MAX_SERVICES_BYTES)),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use zip::write::SimpleFileOptions;

    use super::*;

    struct Container(tempfile::TempDir);

    impl Container {
        fn new() -> Self {
            let container = Self(tempfile::tempdir().unwrap());
            let gzip = format!("# Hadoop's\n\n {} # too\r\n", Codec::Gzip.class_name());
            container.jar("hadoop/hadoop-common-3.jar", CODEC_SERVICES, &gzip, 0);
            container.jar("job.jar/job.jar", "My.class", "", 0);
            container
        }

        fn create(&self, name: &str) -> File {
            let path = self.0.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            File::create(path).unwrap()
        }

        fn jar(&self, name: &str, entry: &str, text: &str, comment_bytes: usize) {
            let mut jar = zip::ZipWriter::new(self.create(name));
            jar.start_file(entry, SimpleFileOptions::default()).unwrap();
            jar.write_all(text.as_bytes()).unwrap();
            for index in 0..100 {
                jar.start_file(format!("Later{index}.class"), SimpleFileOptions::default()).unwrap();
            }
            jar.set_comment("x".repeat(comment_bytes)).unwrap();
            jar.finish().unwrap();
        }

        /// Empty without an obstacle.
        fn obstacle(&self, entries: &str, setting: Option<&str>) -> String {
            let folder = self.0.path();
            let places = entries.split(':').flat_map(|entry| heddle_jvm::jars(&folder.join(entry))).collect();
            let class_path = ClassPath { folder, places };
            let conf = Configuration::from_pairs(setting.map(|key| (key, "true")));
            let checked = class_path.check_order(&conf).and_then(|()| class_path.check_codecs());
            checked.err().map(|obstacle| obstacle.to_string()).unwrap_or_default()
        }
    }

    const USUAL: &str = ".:hadoop/*:job.jar/*:job.jar/classes/:job.jar/lib/*:*";

    #[test]
    fn a_codec_is_found_in_any_jar_or_folder() {
        for comment_bytes in [0, 0xffff] {
            let container = Container::new();
            container.create("hadoop/empty.jar");
            container.jar("hadoop/near.jar", &format!("old/{CODEC_SERVICES}"), "my.Codec", 0);
            assert_eq!(container.obstacle(USUAL, None), "");
            container.jar("hadoop/odd.jar", CODEC_SERVICES, "my.Codec\n", comment_bytes);
            assert!(container.obstacle(USUAL, None).ends_with("odd.jar registers the codec my.Codec"));
        }
        let container = Container::new();
        container.create(&format!("job.jar/classes/{CODEC_SERVICES}")).write_all(b"my.Codec").unwrap();
        assert!(container.obstacle(USUAL, None).ends_with("registers the codec my.Codec"));
    }

    #[test]
    fn only_what_comes_before_hadoop_could_shadow_it() {
        let (container, shadow) = (Container::new(), "job.jar/job.jar could replace Hadoop's classes");
        container.jar("library.jar", "Library.class", "", 0);
        assert_eq!(container.obstacle(USUAL, None), "");
        assert!(container.obstacle(USUAL, Some(job_master::JOB_CLASS_LOADER.name())).ends_with(shadow));
        assert!(container.obstacle("job.jar/*:hadoop/*", None).ends_with(shadow));

        let streaming = Some("stream.map.input.writer.class");
        assert_eq!(container.obstacle("job.jar/*:hadoop/*", streaming), "");
        assert!(container.obstacle("job.jar/*:*:hadoop/*", streaming).contains("library.jar could"));
        container.create("org/apache/hadoop/io/Text.class");
        assert!(container.obstacle(USUAL, None).contains("could replace"));
    }
}
