//! Where the site's Java and Hadoop's classes are, for the work that Heddle leaves to them.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Environment;

#[derive(Debug, thiserror::Error)]
pub enum MissingJava {
    #[error("there is no Java{}: install a Java runtime and set JAVA_HOME in hadoop-env.sh", at(.0))]
    Runtime(Option<PathBuf>),
    #[error("there is no Hadoop{}: install it and set HADOOP_HOME in hadoop-env.sh", at(.0))]
    Hadoop(Option<PathBuf>),
    #[error("`{} classpath` failed: {reason}", script.display())]
    ClassPath { script: PathBuf, reason: String },
}

fn at(path: &Option<PathBuf>) -> String {
    path.as_ref().map(|path| format!(" at {}", path.display())).unwrap_or_default()
}

/// What the last `-Xmx` among a JVM's options gives it, in bytes.
pub fn heap_bytes(options: &str) -> Option<u64> {
    jvm_bytes(options.split_whitespace().rev().find_map(|option| option.strip_prefix("-Xmx"))?)
}

/// A size as a JVM's options write it, such as `820m`.
pub fn jvm_bytes(size: &str) -> Option<u64> {
    let digits = size.trim_end_matches(char::is_alphabetic);
    let power =
        ["", "k", "m", "g", "t"].iter().position(|unit| size[digits.len()..].eq_ignore_ascii_case(unit))?;
    Some(digits.parse::<u64>().ok()?.saturating_mul(1 << (10 * power)))
}

impl Environment {
    /// The `java` program.
    pub fn java(&self) -> Result<PathBuf, MissingJava> {
        self.file_below(&["JAVA_HOME"], &["bin/java"]).map_err(MissingJava::Runtime)
    }

    /// `libjvm.so`, wherever this release of Java keeps it.
    pub fn jvm_library(&self) -> Result<PathBuf, MissingJava> {
        let architecture = self.property("os.arch").unwrap_or_default();
        let of_java_8 = format!("lib/{architecture}/server/libjvm.so");
        let places = ["lib/server/libjvm.so", &format!("jre/{of_java_8}"), &of_java_8];
        self.file_below(&["JAVA_HOME"], &places).map_err(MissingJava::Runtime)
    }

    /// The class path of a stock NodeManager. Blocks: only Hadoop's scripts know of the site's optional tools.
    pub fn hadoop_class_path(&self) -> Result<String, MissingJava> {
        let script = self.file_below(&["HADOOP_YARN_HOME", "HADOOP_HOME"], &["bin/yarn"]);
        let script = script.map_err(MissingJava::Hadoop)?;
        let printed = self.output_of(Command::new(&script).arg("classpath"));
        let printed =
            printed.map_err(|error| MissingJava::ClassPath { script, reason: error.to_string() })?;
        // The site's scripts may print lines of their own first.
        Ok(String::from_utf8_lossy(&printed).lines().last().unwrap_or_default().into())
    }

    /// `LD_LIBRARY_PATH` with Hadoop's native libraries, and with `first` before them.
    pub fn library_path(&self, first: Option<&Path>) -> String {
        let native = self.first_of(&["HADOOP_COMMON_HOME"]).map(|home| format!("{home}/lib/native"));
        let others =
            ["JAVA_LIBRARY_PATH", "LD_LIBRARY_PATH"].map(|name| self.first_of(&[name]).map(String::from));
        let first = first.map(|folder| folder.display().to_string());
        [first, native].into_iter().chain(others).flatten().collect::<Vec<_>>().join(":")
    }

    /// The error holds the first place that was tried.
    fn file_below(&self, homes: &[&str], places: &[&str]) -> Result<PathBuf, Option<PathBuf>> {
        let home = Path::new(self.first_of(homes).ok_or(None)?);
        let mut paths = places.iter().map(|place| home.join(place));
        paths.clone().find(|path| path.is_file()).ok_or_else(|| paths.next())
    }
}
