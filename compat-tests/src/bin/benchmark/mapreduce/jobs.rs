//! The jobs of the `mapreduce` rows.

use compat_tests::Storage;

use super::texts::{self, dictionary};

pub const OUTPUT: &str = "/output";
pub const REDUCES: &str = "2";
const SMALL_FILE_BYTES: usize = 4_000;

/// Sorts lines by the part before their first tab.
const SORT: &str = "sort -r 2 -inFormat org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat \
    -outFormat org.apache.hadoop.mapreduce.lib.output.TextOutputFormat \
    -outKey org.apache.hadoop.io.Text -outValue org.apache.hadoop.io.Text";

pub struct Job {
    pub name: &'static str,
    pub title: &'static str,
    pub program: Program,
    /// An example's name and its arguments, but for the folders.
    pub command: &'static str,
    /// Each is `KEY=VALUE`.
    pub settings: &'static [&'static str],
    pub input: Input,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    /// Hadoop's example on stock daemons, and Heddle's on its own.
    Native,
    /// As `Native`, where stock would need over ten minutes, or `libhadoop`.
    HeddleAlone,
    /// Hadoop's example on both sides.
    Java,
    /// Hadoop's streaming jar on both sides.
    Streaming,
}

pub enum Input {
    None,
    /// One file, with this text so many times.
    Text(fn() -> Vec<u8>, usize),
    /// So many small pieces of the dictionary.
    Files(usize),
    /// 2 GB from `teragen`.
    Rows,
}

const fn native(name: &'static str, title: &'static str, command: &'static str, input: Input) -> Job {
    Job { name, title, program: Program::Native, command, settings: &[], input }
}

const fn java(name: &'static str, title: &'static str, command: &'static str, input: Input) -> Job {
    Job { program: Program::Java, ..native(name, title, command, input) }
}

macro_rules! compressed {
    ($name:literal, $codec:literal, $times:literal, $size:literal) => {
        Job {
            settings: &[
                "mapreduce.map.output.compress=true",
                concat!("mapreduce.map.output.compress.codec=org.apache.hadoop.io.compress.", $codec),
            ],
            ..native(
                $name,
                concat!("Sort of ", $size, ", shuffled with ", $name, " (s)"),
                SORT,
                Input::Text(dictionary, $times),
            )
        }
    };
}

const SMALL: Input = Input::Text(|| dictionary()[..100_000].into(), 1);

pub static JOBS: [Job; 23] = [
    native("small", "WordCount on 100 kB (s)", "wordcount", SMALL),
    Job {
        settings: &["heddle.mapreduce.client.kept-executables=0"],
        ..native("small-first", "The same, uploading the executable (s)", "wordcount", SMALL)
    },
    native("wordcount", "WordCount on 1 GB (s)", "wordcount", Input::Text(dictionary, 25)),
    native("terasort", "TeraSort of 2 GB (s)", "terasort", Input::Rows),
    Job {
        program: Program::Streaming,
        ..native("streaming", "Streaming `tr` into `uniq -c` on 320 MB (s)", "", Input::Text(dictionary, 8))
    },
    native("files", "WordCount on 50 small files (s)", "wordcount", Input::Files(50)),
    Job {
        program: Program::HeddleAlone,
        ..native("many-files", "WordCount on 10,000 small files (s)", "wordcount", Input::Files(10_000))
    },
    Job {
        settings: &["mapreduce.job.reduces=20"],
        ..native("wide", "WordCount with 20 maps and 20 reduces (s)", "wordcount", Input::Files(20))
    },
    Job {
        program: Program::HeddleAlone,
        settings: &["mapreduce.job.reduces=500"],
        ..native(
            "widest",
            "WordCount with 10,000 maps and 500 reduces (s)",
            "wordcount",
            Input::Files(10_000),
        )
    },
    native(
        "distinct",
        "WordCount on 200 MB of distinct words (s)",
        "wordcount",
        Input::Text(|| texts::distinct_words(200), 1),
    ),
    native(
        "non-latin",
        "WordCount on 500 MB of non-Latin text (s)",
        "wordcount",
        Input::Text(texts::non_latin, 8),
    ),
    native(
        "skewed",
        "Sort of 500 MB, 90% with one key (s)",
        SORT,
        Input::Text(|| texts::skewed_keys(500), 1),
    ),
    native(
        "prefixes",
        "Sort of 500 MB with a long shared prefix (s)",
        SORT,
        Input::Text(|| texts::long_prefixes(500), 1),
    ),
    native(
        "values",
        "Sort of 1 GB in values of 1 MB (s)",
        SORT,
        Input::Text(|| texts::large_values(1000), 1),
    ),
    compressed!("deflate", "DefaultCodec", 5, "200 MB"),
    compressed!("gzip", "GzipCodec", 5, "200 MB"),
    compressed!("bzip2", "BZip2Codec", 1, "40 MB"),
    compressed!("snappy", "SnappyCodec", 5, "200 MB"),
    compressed!("lz4", "Lz4Codec", 5, "200 MB"),
    Job { program: Program::HeddleAlone, ..compressed!("zstd", "ZStandardCodec", 5, "200 MB") },
    java("java-pi2", "Java `pi 2 100` (s)", "pi 2 100", Input::None),
    java("java-pi40", "Java `pi 40 100` (s)", "pi 40 100", Input::None),
    java("java-terasort", "Java TeraSort of 2 GB (s)", "terasort", Input::Rows),
];

impl Job {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let unknown =
            || format!("the jobs are {}", Vec::from_iter(JOBS.iter().map(|job| job.name)).join(", "));
        JOBS.iter().find(|job| job.name == name).ok_or_else(unknown)
    }

    pub fn example(&self) -> &'static str {
        self.command.split(' ').next().unwrap_or_default()
    }

    /// All that follows the example's name.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        (self.settings.iter().map(|setting| format!("-D{setting}")))
            .chain(self.command.split_whitespace().skip(1).map(String::from))
            .chain(self.folder().into_iter().flat_map(|input| [input, OUTPUT.into()]))
    }

    pub fn reduces(&self) -> &'static str {
        self.settings.iter().find_map(|it| it.strip_prefix("mapreduce.job.reduces=")).unwrap_or(REDUCES)
    }

    pub fn folder(&self) -> Option<String> {
        (!matches!(self.input, Input::None)).then(|| format!("/{}", self.name))
    }

    pub fn put_input(&self, storage: &Storage, teragen: impl Fn(&str)) {
        let Some(folder) = self.folder() else { return };
        match self.input {
            Input::Text(text, times) => storage.put(&format!("{folder}/text"), &text(), times),
            Input::Files(count) => {
                let text = dictionary();
                for (index, piece) in text.chunks(SMALL_FILE_BYTES).cycle().take(count).enumerate() {
                    storage.put(&format!("{folder}/{index}"), piece, 1);
                }
            }
            Input::Rows | Input::None => teragen(&folder),
        }
    }
}
