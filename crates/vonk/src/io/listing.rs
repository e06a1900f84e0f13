//! From what the user names to the files that it means.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Compression, Decoding};
use crate::error::{IoContext, shown};
use crate::{Error, Result};

/// What to read, and how. A plain path converts to one.
///
/// The path may be a file, a folder, a glob, a `file:` URI, or a list of those with commas between.
/// In folders and globs, names that begin with `_` or `.` are skipped, and the rest are sorted.
///
/// ```
/// let input = vonk::Input::new("logs/2026-*").encoding("gbk").min_partitions(8);
/// ```
#[derive(Clone, Debug)]
pub struct Input {
    path: PathBuf,
    pub(super) min_partitions: Option<usize>,
    encoding: Option<String>,
    errors: Option<String>,
}

impl Input {
    /// Reads `path` with the context's settings.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().into(), min_partitions: None, encoding: None, errors: None }
    }

    /// Asks for about this many partitions, or more.
    #[must_use]
    pub fn min_partitions(self, partitions: usize) -> Self {
        Self { min_partitions: Some(partitions), ..self }
    }

    /// Takes the place of `vonk.text.encoding`.
    #[must_use]
    pub fn encoding(self, encoding: impl Into<String>) -> Self {
        Self { encoding: Some(encoding.into()), ..self }
    }

    /// Takes the place of `vonk.text.errors`: `strict` or `replace`.
    #[must_use]
    pub fn errors(self, errors: impl Into<String>) -> Self {
        Self { errors: Some(errors.into()), ..self }
    }

    pub(crate) fn name(&self) -> String {
        self.path.to_string_lossy().into()
    }

    pub(crate) fn decoding(&self, default: Decoding) -> Result<Decoding> {
        default.with(self.encoding.as_deref(), self.errors.as_deref())
    }

    pub(crate) fn list(&self, sub_folders: SubFolders) -> Result<Vec<InputFile>> {
        // A path that exists is never a list or a glob, whatever characters it has.
        let is_literal = |path: &Path| path.symlink_metadata().is_ok();
        let items = match self.path.to_str() {
            Some(list) if !local_path(list).is_ok_and(|path| is_literal(&path)) => {
                split_list(list).map(local_path).collect::<Result<_>>()?
            }
            _ => vec![local_path(&self.path)?],
        };
        let mut files = Vec::new();
        for item in items {
            let paths =
                if is_literal(&item) || !is_glob(&item) { vec![item] } else { expand(&item)? };
            for path in paths {
                add_files(path, 0, sub_folders, &mut files)?;
            }
        }
        Ok(files)
    }
}

impl<P: AsRef<Path>> From<P> for Input {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}

/// What a folder inside an input folder means.
#[derive(Clone, Copy)]
pub(crate) enum SubFolders {
    Refuse,
    Skip,
    Read,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct InputFile {
    /// Absolute. Unlike a `PathBuf`, this can be encoded even if it is not UTF-8.
    path: OsString,
    pub length: u64,
}

impl InputFile {
    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    pub fn uri(&self) -> String {
        format!("file:{}", self.path.display())
    }

    pub fn open_raw(&self) -> Result<File> {
        File::open(self.path()).doing("open", self.path())
    }

    /// Its contents, decompressed if its name says so.
    pub fn open(&self) -> Result<Box<dyn Read>> {
        match Compression::of(self.path())? {
            Some(compression) => compression.reader(self.open_raw()?).doing("open", self.path()),
            None => Ok(Box::new(self.open_raw()?)),
        }
    }
}

/// The absolute path that a path or a `file:` URI names. As in Spark, nothing is unescaped.
pub(crate) fn local_path(path: impl AsRef<Path>) -> Result<PathBuf> {
    let path = path.as_ref();
    let text = path.to_str().unwrap_or_default();
    let is_scheme = |text: &str| !text.is_empty() && text.chars().all(char::is_alphanumeric);
    let local = match text.split_once(':') {
        Some(("file", rest)) => match rest.strip_prefix("//localhost/").map(|_| &rest[11..]) {
            Some(rest) => Path::new(rest),
            None if rest.starts_with("//") && !rest.starts_with("///") => {
                return Err(Error::Invalid(format!("{text} names a host; write file:///PATH")));
            }
            None => Path::new(rest),
        },
        Some((scheme, rest)) if is_scheme(scheme) && rest.starts_with("//") => {
            return Err(Error::Invalid(format!("{scheme}:// is not supported, only local files")));
        }
        _ if path.as_os_str().is_empty() => return Err(Error::invalid("a path is empty")),
        _ => path,
    };
    Ok(std::path::absolute(local).doing("find", local)?.components().collect())
}

/// Splits at the commas that are not inside the braces of a glob.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    list.split(move |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth <= 0
    })
}

fn is_glob(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?', '[', '{', '\\'])
}

/// The paths that match, one component at a time, so that only the folders named are read.
fn expand(pattern: &Path) -> Result<Vec<PathBuf>> {
    let existing = pattern.ancestors().find(|path| path.exists()).unwrap_or(Path::new("/"));
    let mut paths = vec![existing.to_path_buf()];
    for component in pattern.components().skip(existing.components().count()) {
        if !is_glob(component.as_ref()) {
            paths.iter_mut().for_each(|path| path.push(component));
            paths.retain(|path| path.exists());
            continue;
        }
        let glob = globset::Glob::new(&component.as_os_str().to_string_lossy());
        let glob = glob.map_err(|error| Error::Invalid(error.to_string()))?.compile_matcher();
        let mut matches = Vec::new();
        for folder in paths.iter().filter(|path| path.is_dir()) {
            let names = visible_names(folder)?.into_iter().filter(|name| glob.is_match(name));
            matches.extend(names.map(|name| folder.join(name)));
        }
        paths = matches;
    }
    if paths.is_empty() { Err(Error::NoMatch(pattern.to_string_lossy().into())) } else { Ok(paths) }
}

fn visible_names(folder: &Path) -> Result<Vec<OsString>> {
    let entries = fs::read_dir(folder).doing("list", folder)?;
    let names: Result<Vec<_>, _> =
        entries.map(|entry| entry.map(|entry| entry.file_name())).collect();
    let mut names = names.doing("list", folder)?;
    names.retain(|name| !matches!(name.as_encoded_bytes(), [b'_' | b'.', ..]));
    names.sort();
    Ok(names)
}

/// `depth` is how far `path` lies below what the user named.
fn add_files(
    path: PathBuf,
    depth: u32,
    sub_folders: SubFolders,
    files: &mut Vec<InputFile>,
) -> Result<()> {
    let metadata = fs::metadata(&path).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Error::InputMissing(shown(&path)),
        _ => Error::io("read", &path, error),
    })?;
    match (depth, sub_folders) {
        _ if metadata.is_file() => {
            files.push(InputFile { path: path.into(), length: metadata.len() })
        }
        _ if !metadata.is_dir() => {
            return Err(Error::io("read", &path, "it is not a regular file"));
        }
        (0, _) | (_, SubFolders::Read) => {
            for name in visible_names(&path)? {
                add_files(path.join(name), depth + 1, sub_folders, files)?;
            }
        }
        (_, SubFolders::Skip) => {}
        (_, SubFolders::Refuse) => {
            let problem =
                "it is a folder inside the input folder; to read such folders, end the path in /*";
            return Err(Error::io("read", &path, problem));
        }
    }
    Ok(())
}
