//! Which options to add, given those that a JVM already has.

/// Forty times HotSpot's defaults. At the defaults, two fifths of a short task's CPU time go to optimizing code that
/// only starts it, such as the XML parser. Code that handles records passes these counts within a second.
pub const LATE_OPTIMIZATION: [&str; 4] = [
    "-XX:Tier4InvocationThreshold=200000",
    "-XX:Tier4MinInvocationThreshold=24000",
    "-XX:Tier4CompileThreshold=600000",
    "-XX:Tier4BackEdgeThreshold=1600000",
];
/// Most code that the quick compiler gets is also run only while the task starts. So it waits four times as long for a
/// method, half as long for a loop, and inlines little. The optimizing compiler inlines as ever.
pub const LIGHT_COMPILATION: [&str; 5] = [
    "-XX:Tier3InvocationThreshold=800",
    "-XX:Tier3MinInvocationThreshold=400",
    "-XX:Tier3CompileThreshold=8000",
    "-XX:Tier3BackEdgeThreshold=30000",
    "-XX:C1MaxInlineSize=6",
];
/// Sorting reaches all over its buffer.
pub const HUGE_PAGES: &str = "-XX:+UseTransparentHugePages";
/// The JVM reads options from these too.
pub const VARIABLES: [&str; 3] = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"];

/// Options that name a file of further options, or another JVM.
const OPAQUE: &[&str] = &["@", "-XX:Flags=", "-XX:VMOptionsFile=", "-XXaltjvm", "-zero", "-minimal"];
const ABOUT_COMPILERS: &[&str] =
    &["Tier", "CompileThreshold", "CompilationMode", "JVMCI", "Inline", "-Xint", "-Xcomp"];
const ABOUT_PAGES: &[&str] = &["LargePage", "HugePages", "HugeTLB", "UseSHM", "AllocateHeapAt", "UseZGC"];
const ABOUT_ARCHIVES: &[&str] = &["-Xshare", "Shared", "Archive", "DumpLoadedClassList", "AOT"];
/// An archive serves only the layout that it was dumped with.
const ABOUT_OBJECT_LAYOUT: &[&str] = &["Compressed", "Compact", "ObjectAlignment", "UseZGC"];
/// Options that change where classes come from, or that watch them load.
const ABOUT_CLASS_LOADING: &[&str] = &[
    "-cp",
    "-classpath",
    "--class-path",
    "-Xbootclasspath",
    "--module-path",
    "--upgrade-module-path",
    "--patch-module",
    "--limit-modules",
    "-javaagent",
    "-agentlib",
    "-agentpath",
    "-Xrun",
    "-Xverify:all",
    "-Djava.class.path",
    "-Djava.system.class.loader",
    "-Djava.security.manager",
    "-Djdk.net.URLClassPath",
    "-Djdk.util.jar",
];
/// Near 32 GB, a JVM stops compressing pointers, which changes the layout of objects.
const MAX_HEAP_FOR_ARCHIVES: u64 = 31 << 30;

/// The subjects on which a JVM's own options are silent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Open {
    pub compilers: bool,
    pub pages: bool,
    pub archive: bool,
    pub class_path: bool,
}

impl Open {
    pub fn left_by<'a>(options: impl IntoIterator<Item = &'a str>) -> Self {
        let options: Vec<_> = options.into_iter().map(|option| option.trim_matches(['"', '\''])).collect();
        let any_begins = |starts: &[&str]| {
            options.iter().any(|option| starts.iter().any(|start| option.starts_with(start)))
        };
        let any_flag_has = |parts: &[&str]| {
            let flags = options.iter().filter(|option| option.starts_with("-X"));
            let mut names = flags.filter_map(|flag| flag.split('=').next());
            names.any(|name| parts.iter().any(|part| name.contains(part)))
        };
        if any_begins(OPAQUE) {
            return Self::default();
        }
        let mut heaps = options.iter().filter_map(|option| heap_bytes(option));
        let class_path = !any_begins(ABOUT_CLASS_LOADING) && !options.contains(&"-p");
        Self {
            class_path,
            compilers: !any_flag_has(ABOUT_COMPILERS),
            pages: !any_flag_has(ABOUT_PAGES),
            archive: !(any_flag_has(ABOUT_ARCHIVES)
                || any_flag_has(ABOUT_OBJECT_LAYOUT)
                || !class_path
                || heaps.any(|bytes| bytes > MAX_HEAP_FOR_ARCHIVES)),
        }
    }
}

fn heap_bytes(option: &str) -> Option<u64> {
    heddle_conf::jvm_bytes(option.strip_prefix("-Xmx").or(option.strip_prefix("-XX:MaxHeapSize="))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: Open = Open { compilers: true, pages: true, archive: true, class_path: true };

    #[track_caller]
    fn assert_each_leaves(options: &str, expected: Open) {
        for option in options.split(' ') {
            assert_eq!(Open::left_by(["-Xmx820m", option]), expected, "{option}");
        }
    }

    #[test]
    fn everyday_options_close_nothing() {
        let options = "-Xmx31g -Xmx -Xmxé -XX:+UseSerialGC -XX:+UseParallelGC -Dname=Tier -Dmail=a@b -Xss4m \
            -XX:HeapDumpPath=/Shared/Archive --add-opens=java.base/java.lang=ALL-UNNAMED -Xlog:gc -verbose:class";
        assert_each_leaves(options, ALL);
    }

    #[test]
    fn an_option_closes_its_own_subject() {
        let compilers = "-XX:TieredStopAtLevel=1 -XX:-TieredCompilation -XX:Tier4CompileThreshold=1 -Xint \
            '-XX:CompileThresholdScaling=0.5'";
        assert_each_leaves(compilers, Open { compilers: false, ..ALL });
        assert_each_leaves("-XX:-UseTransparentHugePages -XX:+UseLargePages", Open { pages: false, ..ALL });
        let archive = "-Xshare:off -XX:SharedArchiveFile=a -XX:ArchiveClassesAtExit=a -XX:AOTCache=a \
            -XX:-UseCompressedOops -Xmx32G -XX:MaxHeapSize=40000m -Xmx1t";
        assert_each_leaves(archive, Open { archive: false, ..ALL });
        let classes = "-cp -p -javaagent:a.jar -Xbootclasspath/a:a";
        assert_each_leaves(classes, Open { archive: false, class_path: false, ..ALL });
    }

    #[test]
    fn options_in_a_file_close_everything() {
        assert_each_leaves("@options -XX:Flags=.hotspotrc -XX:VMOptionsFile=options", Open::default());
    }
}
