//! Unpacks jar, zip and tar files into a [`Tree`]. Everything here blocks.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use chrono::{Local, NaiveDateTime};
use flate2::bufread::GzDecoder;
use heddle_conf::keys::localization::MAX_UNPACKED_SIZE;
use heddle_java_regex::{compile_limited, whole};
use tar::EntryType;
use zip::read::ZipFile;
use zip::{ExtraField, ZipArchive};

use super::tree::Tree;

const BACKTRACK_LIMIT: usize = 1_000_000;
const BUFFER_SIZE: usize = 64 << 10;
/// The tar library holds an entry's long names and attributes in memory.
const MAX_TAR_HEADERS: u64 = 4 << 20;
/// The zip library holds the whole table of contents in memory.
const MAX_ZIP_DIRECTORY: u64 = 128 << 20;
const MAX_LINK_TARGET: u64 = 4096;
const ZIP_MAGIC: [u8; 4] = *b"PK\x03\x04";
const GZIP_FIRST_BYTE: u8 = 0x1f;

pub struct Unpacker<'a> {
    pub tree: &'a mut Tree,
    /// The size that the tree may reach.
    pub max_size: u64,
}

impl Unpacker<'_> {
    pub fn zip(&mut self, file: &File) -> io::Result<()> {
        self.zip_entries(file, |_, _| Ok(true))
    }

    pub fn jar(&mut self, file: &File) -> io::Result<()> {
        self.zip_entries(file, |index, name| Ok(!is_leading_manifest(index, name)))
    }

    /// Unpacks beside the jar itself, which lies in the tree as `own_name`.
    pub fn jar_entries(&mut self, file: &File, own_name: &str, pattern: Option<&str>) -> io::Result<()> {
        let compile = |pattern| whole(pattern, |it| compile_limited(it, BACKTRACK_LIMIT));
        let pattern = pattern.map(compile).transpose().map_err(io::Error::other)?;
        // Stock finds no entries in a job jar that is something else, and runs the job.
        let mut magic = [0; 4];
        if file.read_at(&mut magic, 0)? < magic.len() || magic != ZIP_MAGIC {
            return Ok(());
        }
        self.zip_entries(file, |index, name| {
            let matches = pattern.as_ref().map_or(Ok(true), |pattern| pattern.is_match(name));
            Ok(matches.map_err(io::Error::other)? && name != own_name && !is_leading_manifest(index, name))
        })
    }

    fn zip_entries(
        &mut self,
        file: &File,
        wanted: impl Fn(usize, &str) -> io::Result<bool>,
    ) -> io::Result<()> {
        let allowance = Cell::new(MAX_ZIP_DIRECTORY);
        let mut archive = ZipArchive::new(Metered { source: BufReader::new(file), allowance: &allowance })?;
        allowance.set(u64::MAX);
        for index in 0..archive.len() {
            self.tree.check_cancelled()?;
            let listed = archive.by_index_data(index)?;
            // Java reads names as UTF-8 whether or not the archive says that they are.
            let name = match str::from_utf8(listed.name_raw()) {
                Ok(name) => name.to_owned(),
                Err(_) => listed.name()?.into_owned(),
            };
            if !name.ends_with('/') && wanted(index, &name)? {
                let name = Path::new(&name);
                let entry = archive.by_index(index).map_err(io::Error::from);
                entry.and_then(|entry| self.zip_entry(name, entry)).map_err(|error| naming(name, &error))?;
            }
        }
        Ok(())
    }

    fn zip_entry(&mut self, name: &Path, entry: ZipFile<'_, impl Read>) -> io::Result<()> {
        if entry.is_symlink() {
            return self.tree.symlink(name, Path::new(&io::read_to_string(entry.take(MAX_LINK_TARGET))?));
        }
        let exact = entry.extra_data_fields().find_map(|field| match field {
            ExtraField::ExtendedTimestamp(times) => unix_time(times.mod_time()?.into()),
            _ => None,
        });
        let modified = exact.or_else(|| {
            let local = NaiveDateTime::try_from(entry.last_modified()?).ok()?;
            Some(local.and_local_timezone(Local).earliest()?.into())
        });
        self.file(name, entry.size(), modified, entry)
    }

    pub fn gzipped_tar(&mut self, source: impl Read) -> io::Result<()> {
        self.tar(Gunzip(Some(GzDecoder::new(BufReader::with_capacity(BUFFER_SIZE, source)))))
    }

    pub fn tar(&mut self, source: impl Read) -> io::Result<()> {
        let allowance = Cell::new(MAX_TAR_HEADERS);
        let source = BufReader::with_capacity(BUFFER_SIZE, source);
        let mut archive = tar::Archive::new(Metered { source, allowance: &allowance });
        for entry in archive.entries()? {
            let mut entry = entry?;
            let name = entry.path()?.into_owned();
            allowance.set(u64::MAX);
            self.tar_entry(&name, &mut entry).map_err(|error| naming(&name, &error))?;
            allowance.set(MAX_TAR_HEADERS);
        }
        // Gzip's checksum comes after the padding that ends the archive.
        let mut rest = archive.into_inner().source.take(self.max_size);
        io::copy(&mut rest, &mut io::sink()).map(drop)
    }

    fn tar_entry(&mut self, name: &Path, entry: &mut tar::Entry<'_, impl Read>) -> io::Result<()> {
        let target = || entry.link_name()?.ok_or_else(|| io::Error::other("the link has no target"));
        match entry.header().entry_type() {
            EntryType::Symlink => self.tree.symlink(name, &target()?),
            EntryType::Link => self.tree.hard_link(name, &target()?),
            EntryType::Char | EntryType::Block | EntryType::Fifo | EntryType::XGlobalHeader => {
                self.tree.check_cancelled()
            }
            kind if kind.is_dir() || entry.path_bytes().ends_with(b"/") => self.tree.folder(name).map(drop),
            _ => {
                // The library would unpack the list of holes as if it were data.
                let mut attributes = entry.pax_extensions()?.into_iter().flatten().flatten();
                if attributes.any(|attribute| attribute.key_bytes().starts_with(b"GNU.sparse.")) {
                    return Err(io::Error::other(
                        "it is a sparse file in pax form; pack it with --format=gnu",
                    ));
                }
                let modified = entry.header().mtime().ok().and_then(unix_time);
                self.file(name, entry.size(), modified, entry)
            }
        }
    }

    /// Times are kept because Python compares them with those in its compiled files.
    fn file(
        &mut self,
        name: &Path,
        size: u64,
        modified: Option<SystemTime>,
        data: impl Read,
    ) -> io::Result<()> {
        if self.tree.size().saturating_add(size) > self.max_size {
            return Err(io::Error::other(format!(
                "the archive unpacks to more than {MAX_UNPACKED_SIZE} allows"
            )));
        }
        let file = self.tree.file(name)?;
        // Reading past the stated size makes the zip library verify its checksum.
        if self.tree.fill(&file, data.take(size.saturating_add(1)))? != size {
            return Err(io::Error::other(format!(
                "it does not hold the {size} bytes that the archive states"
            )));
        }
        modified.map_or(Ok(()), |time| file.set_modified(time))
    }
}

/// Java's jar reader consumes a manifest that comes first, or second after its folder.
fn is_leading_manifest(index: usize, name: &str) -> bool {
    index < 2 && name.eq_ignore_ascii_case("META-INF/MANIFEST.MF")
}

fn unix_time(seconds: u64) -> Option<SystemTime> {
    UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

fn naming(entry: &Path, error: &io::Error) -> io::Error {
    let name: String = entry.to_string_lossy().chars().take(500).collect();
    io::Error::new(error.kind(), format!("expanding {name}: {error}"))
}

/// Fails once more than the allowance has been read.
struct Metered<'a, R> {
    source: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        let too_long = || {
            io::Error::other(
                "the archive's headers exceed the limit of 4 MiB for a tar entry or 128 MiB for a zip",
            )
        };
        self.allowance.set(left.ok_or_else(too_long)?);
        Ok(count)
    }
}

impl<R: Seek> Seek for Metered<'_, R> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.source.seek(position)
    }
}

/// Reads every member of a gzip file. Unlike `MultiGzDecoder` it allows what `gzip` allows: the padding
/// that `tar` leaves after the last one when it writes to a pipe.
struct Gunzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let more = member.get_mut().fill_buf()?.first() == Some(&GZIP_FIRST_BYTE);
            self.0 = self.0.take().filter(|_| more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}
