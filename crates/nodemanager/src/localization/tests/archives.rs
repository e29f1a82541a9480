use std::io::{Cursor, Write};
use std::os::unix::fs::FileExt;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::*;

/// A name, and the content or the target.
#[derive(Clone, Copy)]
enum Entry<'a> {
    File(&'a str, &'a str),
    Folder(&'a str),
    Symlink(&'a str, &'a str),
    HardLink(&'a str, &'a str),
}
use Entry::{File, Folder, HardLink, Symlink};

const MODIFIED: u64 = 1_600_000_000;

/// Writes names as they are given, which the library's own setters would refuse.
fn tar(entries: &[Entry<'_>]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut append = |kind, name: &str, data: &str, target: &str| {
        let mut header = Header::new_gnu();
        let (name, target) = (&name.as_bytes()[..name.len().min(100)], target.as_bytes());
        header.as_old_mut().name[..name.len()].copy_from_slice(name);
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target);
        header.set_entry_type(kind);
        header.set_mode(0o4644);
        header.set_mtime(MODIFIED);
        header.set_size(data.len() as u64);
        header.set_cksum();
        archive.append(&header, data.as_bytes()).unwrap();
    };
    for entry in entries {
        match *entry {
            File(name, content) => {
                if name.len() > 100 {
                    append(EntryType::GNULongName, "././@LongLink", name, "");
                }
                append(EntryType::Regular, name, content, "");
            }
            Folder(name) => append(EntryType::Directory, name, "", ""),
            Symlink(name, target) => append(EntryType::Symlink, name, "", target),
            HardLink(name, target) => append(EntryType::Link, name, "", target),
        }
    }
    archive.into_inner().unwrap()
}

fn zip(entries: &[Entry<'_>]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let time = zip::DateTime::from_date_and_time(2020, 9, 13, 12, 26, 40).unwrap();
    let options = SimpleFileOptions::default().last_modified_time(time);
    for entry in entries {
        match *entry {
            File(name, content) => {
                archive.start_file(name, options).unwrap();
                archive.write_all(content.as_bytes()).unwrap();
            }
            Folder(name) => archive.add_directory(name, options).unwrap(),
            Symlink(name, target) => archive.add_symlink(name, target, options).unwrap(),
            HardLink(..) => panic!("zip has no hard links"),
        }
    }
    archive.finish().unwrap().into_inner()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn many_files(count: usize) -> Vec<u8> {
    let names: Vec<_> = (0..count).map(|number| number.to_string()).collect();
    tar(&names.iter().map(|name| File(name, "")).collect::<Vec<_>>())
}

impl Node {
    fn archive(&self, name: &str, bytes: impl AsRef<[u8]>) -> LocalResourceProto {
        resource(&self.write(name, bytes), ARCHIVE, PUBLIC)
    }
}

#[tokio::test]
async fn a_python_environment_keeps_its_links_and_times() {
    let long = format!("lib/{}.py", "é".repeat(80));
    let plain = tar(&[
        Folder("./"),
        Symlink("./bin/python", "/usr/bin/python3"),
        File("./bin/pip", "old"),
        File("./bin/pip", "pip"),
        HardLink("./bin/pip3", "./bin/pip"),
        HardLink("./bin/pip", "./bin/pip"),
        Folder("./include/"),
        File(&long, "long"),
        Symlink("./lib64", "lib"),
        File("./lib64/site.py", "site"),
    ]);
    let (first, second) = plain.split_at(700);
    let padded_members = [gzip(first), gzip(second), vec![0; 512]].concat();
    let node = Node::new(&[]);
    for (name, bytes) in [("env.tar", &plain), ("env.TAR.GZ", &gzip(&plain)), ("env.tgz", &padded_members)] {
        let lease = node.localize(&node.archive(name, bytes)).await.unwrap();
        let expected = [
            "bin 755",
            "bin/pip 555",
            "bin/pip3 555",
            "bin/python -> /usr/bin/python3",
            "include 755",
            "lib 755",
            "lib/site.py 555",
            &format!("{long} 555"),
            "lib64 -> lib",
        ];
        assert_eq!(listing(lease.path()), expected);
        assert_eq!(read(lease.path().join("bin/pip3")), "pip");
        assert_eq!(fs::metadata(lease.path().join("lib/site.py")).unwrap().mtime() as u64, MODIFIED);
    }
}

#[tokio::test]
async fn a_sparse_file_from_gnu_tar_is_unpacked_or_refused_but_never_garbled() {
    let node = Node::new(&[]);
    fs::File::create(node.path("holes")).unwrap().write_all_at(b"end", 1 << 20).unwrap();
    let pack = |format| {
        let mut tar = Command::new("tar");
        let packed =
            tar.args(["-cS", "--format", format, "holes"]).current_dir(node.path("")).output().unwrap();
        node.archive(&format!("{format}.tar"), packed.stdout)
    };
    node.assert_fails(&pack("pax"), "sparse file in pax form").await;
    let lease = node.localize(&pack("gnu")).await.unwrap();
    assert!(read(lease.path().join("holes")) == read(node.path("holes")));
    assert_eq!(lease.size(), (1 << 20) + 3);
}

#[tokio::test]
async fn a_zip_keeps_its_links_and_local_times() {
    let node = Node::new(&[]);
    let bytes =
        zip(&[Folder("empty"), File("bin/é", "text"), Symlink("bin/link", "é"), File("/absolute", "")]);
    let lease = node.localize(&resource(&node.write("a.zip", bytes), PATTERN, PRIVATE)).await.unwrap();
    assert_eq!(listing(lease.path()), ["absolute 500", "bin 700", "bin/link -> é", "bin/é 500"]);
    assert_eq!(read(lease.path().join("bin/link")), "text");
    let modified = fs::metadata(lease.path().join("bin/é")).unwrap().modified().unwrap();
    assert_eq!(
        chrono::DateTime::<chrono::Local>::from(modified).naive_local().to_string(),
        "2020-09-13 12:26:40"
    );
}

#[tokio::test]
async fn a_pattern_keeps_the_jar_beside_the_entries_that_match_in_full() {
    let node = Node::new(&[]);
    let names = ["META-INF/MANIFEST.MF", "Main.class", "lib/a.jar", "src/lib/b", "job.jar"];
    let bytes = zip(&names.map(|name| File(name, name)));
    let mut jar = resource(&node.write("job.jar", &bytes), PATTERN, PUBLIC);
    for (pattern, expected) in [
        (Some("(?:classes/|lib/).*"), "job.jar lib lib/a.jar"),
        (Some("Main|(?!lib).*/b"), "job.jar src src/lib src/lib/b"),
        (Some(r"\Qlib/a.jar"), "job.jar lib lib/a.jar"),
        (None, "Main.class job.jar lib lib/a.jar src src/lib src/lib/b"),
    ] {
        jar.pattern = pattern.map(Into::into);
        let lease = node.localize(&jar).await.unwrap();
        assert_eq!(listing(lease.path()).join(" ").replace(" 555", "").replace(" 755", ""), expected);
        assert_eq!(fs::read(lease.path().join("job.jar")).unwrap(), bytes);
    }
    jar.pattern = Some("a)(b".into());
    assert!(node.localize(&jar).await.unwrap_err().to_string().contains("regular expression a)(b"));

    let lease = node.localize(&resource(&node.path("job.jar"), ARCHIVE, PUBLIC)).await.unwrap();
    assert_eq!(read(lease.path().join("job.jar")), "job.jar");
    let lease =
        node.localize(&resource(&node.write("script.jar", "#!/bin/sh"), PATTERN, PUBLIC)).await.unwrap();
    assert_eq!(listing(lease.path()), ["script.jar 555"]);
}

#[tokio::test]
async fn no_entry_reaches_outside() {
    let node = Node::new(&[]);
    let (victim, outside) = (node.write("victim", "intact"), node.path(""));
    let (victim, outside) = (victim.to_str().unwrap(), outside.to_str().unwrap());
    let escapes: [&[Entry<'_>]; 6] = [
        &[File("../../../../victim", "x")],
        &[File("a/../../sibling", "x")],
        &[Symlink("out", outside), File("out/victim", "x")],
        &[Symlink("out", "../../../.."), File("out/new/file", "x")],
        &[Symlink("here", "."), Symlink("here/up", ".."), File("up/sibling", "x")],
        &[Symlink("out", outside), Symlink("out/new", "x")],
    ];
    let hard_links: [&[Entry<'_>]; 2] =
        [&[HardLink("a", "../../../../victim")], &[Symlink("out", outside), HardLink("a", "out/victim")]];
    for entries in escapes {
        node.assert_fails(&node.archive("a.zip", zip(entries)), "would reach outside").await;
    }
    for entries in escapes.into_iter().chain(hard_links) {
        node.assert_fails(&node.archive("a.tar", tar(entries)), "would reach outside").await;
    }
    node.assert_fails(&node.archive("a.tar", tar(&[HardLink("a", victim)])), "expanding a: No such file")
        .await;
    let swapped = [File("a/b", ""), Symlink("a", outside), File("a/victim", "x")];
    node.assert_fails(&node.archive("a.tar", tar(&swapped)), "expanding a: Is a directory").await;

    let replaced =
        [Symlink("a", victim), HardLink("b", "a"), File("a", "x"), File("b", "x"), File(victim, "x")];
    let lease = node.localize(&node.archive("b.tar", tar(&replaced))).await.unwrap();
    assert_eq!([read(lease.path().join("b")), read(lease.path().join(&victim[1..]))], ["x", "x"]);
    let status = fs::metadata(victim).unwrap();
    assert_eq!((&*read(victim), status.mode() & 0o777, status.nlink()), ("intact", 0o644, 1));
    assert!(fs::symlink_metadata(node.path("new")).is_err());
}

#[tokio::test]
async fn a_damaged_archive_fails_and_leaves_nothing() {
    let node = Node::new(&[]);
    let content = "content ".repeat(1000);
    let entries = [File("first", "1"), File("second", &content)];
    let flip = |mut bytes: Vec<u8>, position: fn(&[u8]) -> usize| {
        let position = position(&bytes);
        bytes[position] ^= 1;
        bytes
    };
    let (plain, packed, zipped) = (tar(&entries), gzip(&tar(&entries)), zip(&entries));
    for (name, bytes, reason) in [
        ("cut.tar", plain[..3000].into(), "expanding second: it does not hold the 8000 bytes"),
        ("cut.tgz", packed[..packed.len() - 3].into(), "cut.tgz: "),
        ("checksum.tgz", flip(packed.clone(), |bytes| bytes.len() - 6), "checksum"),
        ("plain.tgz", plain, "invalid gzip header"),
        ("text.tar", content.clone().into_bytes(), "text.tar: "),
        ("cut.zip", zipped[..zipped.len() - 30].into(), "invalid Zip archive"),
        ("flipped.zip", flip(zipped, |_| 36), "expanding first"),
        ("empty.jar", Vec::new(), "invalid Zip archive"),
    ] {
        node.assert_fails(&node.archive(name, bytes), reason).await;
    }
}

#[tokio::test]
async fn an_archive_that_unpacks_past_a_limit_is_refused() {
    let key = "heddle.nodemanager.localizer.max-unpacked-mb";
    let node = Node::new(&[(key, "1")]);
    let content = "0".repeat(600_000);
    let entries = [File("a", &content), File("b", &content)];
    node.assert_fails(&node.archive("a.zip", zip(&entries)), key).await;
    node.assert_fails(&node.archive("a.tgz", gzip(&tar(&entries))), key).await;
    node.assert_fails(&node.archive("name.tar", tar(&[File(&"n".repeat(5 << 20), "")])), "headers exceed")
        .await;
}
