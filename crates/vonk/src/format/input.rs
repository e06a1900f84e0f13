//! What to read, and the trait that reads a format.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use super::{FileSplit, InputFiles, in_file};
use crate::store::{InputFile, SubFolders, list_files};
use crate::stream::Stream;
use crate::{BoxError, Conf, Data, Error, Result};

/// What to read, and how. A plain path converts to one.
///
/// The path may be a file, a folder, a glob, a `file:` or `s3://` URL, or a list of those with
/// commas between. In folders and globs, files whose names begin with `_` or `.` are skipped, and
/// the rest are sorted.
///
/// ```
/// let input = vonk::Input::new("logs/2026-*").encoding("gbk").min_partitions(8);
/// ```
#[derive(Clone, Debug)]
pub struct Input {
    paths: Vec<PathBuf>,
    pub(super) min_partitions: Option<usize>,
    pub(crate) settings: Conf,
}

impl Input {
    /// Reads `path` with the context's settings.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let settings = Conf(BTreeMap::new());
        Self { paths: vec![path.as_ref().into()], min_partitions: None, settings }
    }

    /// Reads `path` too, after the others.
    #[must_use]
    pub fn and(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.push(path.as_ref().into());
        self
    }

    /// Asks for about this many partitions, or more.
    #[must_use]
    pub fn min_partitions(self, partitions: usize) -> Self {
        Self { min_partitions: Some(partitions), ..self }
    }

    /// Takes the place of one of the context's settings, for this input.
    #[must_use]
    pub fn set(self, key: impl Into<String>, value: impl ToString) -> Self {
        Self { settings: self.settings.set(key, value), ..self }
    }

    /// Takes the place of `vonk.text.encoding`.
    #[must_use]
    pub fn encoding(self, encoding: impl Into<String>) -> Self {
        self.set("vonk.text.encoding", encoding.into())
    }

    /// Takes the place of `vonk.text.errors`: `strict` or `replace`.
    #[must_use]
    pub fn errors(self, errors: impl Into<String>) -> Self {
        self.set("vonk.text.errors", errors.into())
    }

    pub(crate) fn name(&self) -> String {
        let paths: Vec<_> = self.paths.iter().map(|path| path.to_string_lossy()).collect();
        vonk_events::Redactor::default().text(&paths.join(","))
    }

    pub(crate) fn list<F: InputFormat>(&self, conf: &Conf) -> Result<Vec<InputFile>> {
        let recursive =
            conf.flag("spark.hadoop.mapreduce.input.fileinputformat.input.dir.recursive")?;
        let recursive = recursive.or(conf.flag("spark.hadoop.mapred.input.dir.recursive")?);
        let sub_folders = match recursive {
            Some(true) => SubFolders::Read,
            _ if F::SKIPS_SUB_FOLDERS => SubFolders::Skip,
            _ => SubFolders::Refuse,
        };
        let files = self.paths.iter().map(|path| list_files(path, sub_folders, conf));
        Ok(files.collect::<Result<Vec<_>>>()?.concat())
    }
}

impl<P: AsRef<Path>> From<P> for Input {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}

/// A way to read files as rows, for [`Context::read_files`](crate::Context::read_files).
///
/// The value is sent to each task, so it can hold options. `examples/fasta.rs` has a whole format.
///
/// ```
/// use std::io::Read;
///
/// use vonk::{BoxError, FileSplit, InputFormat, Records};
///
/// /// The first four bytes of each file.
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Magic;
///
/// impl InputFormat for Magic {
///     type Row = [u8; 4];
///     const NAME: &str = "MagicRDD";
///
///     fn read(&self, split: FileSplit) -> Result<Records<[u8; 4]>, BoxError> {
///         let mut magic = [0; 4];
///         split.open()?.read_exact(&mut magic)?;
///         Ok(Records::one(magic))
///     }
/// }
///
/// # let sc = vonk::Context::new(vonk::Conf::new())?;
/// assert_eq!(sc.read_files(Magic, "Cargo.toml").collect()?, [*b"[pac"]);
/// # Ok::<(), vonk::Error>(())
/// ```
pub trait InputFormat: Data {
    /// What it gives.
    type Row: 'static;

    /// What the lineage calls its RDD, such as `TextFileRDD`.
    const NAME: &'static str;

    /// Whether a folder inside an input folder is passed over. Otherwise it is an error.
    const SKIPS_SUB_FOLDERS: bool = false;

    /// Takes what it needs from the settings, or refuses them. It is called on the driver, once.
    fn configure(&mut self, conf: &Conf) -> Result<(), BoxError> {
        let _ = conf;
        Ok(())
    }

    /// `Some(n)` if a file may be cut at any multiple of `n` bytes: however it is cut, its splits
    /// together give each row once, in order. A compressed file is never cut.
    fn split_unit(&self) -> Option<u64> {
        None
    }

    /// The splits of each partition. By default files are cut by Spark's rule for text, or without
    /// a [`split_unit`](Self::split_unit), each is a partition.
    fn partitions(&self, input: &InputFiles) -> Result<Vec<Vec<FileSplit>>, BoxError> {
        Ok(match self.split_unit() {
            Some(unit) => input.cut(unit)?,
            None => input.whole_files().map(|file| vec![file]).collect(),
        })
    }

    /// Reads one split, in a task. An error fails the task, and gets the file's name.
    fn read(&self, split: FileSplit) -> Result<Records<Self::Row>, BoxError>;
}

/// The rows that an [`InputFormat`] finds in one split. They are read as they are needed.
pub struct Records<T>(pub(super) Stream<T>);

impl<T: 'static> Records<T> {
    /// The items of an iterator, up to its first error.
    pub fn new<E: Into<BoxError>>(mut rows: impl Iterator<Item = Result<T, E>> + 'static) -> Self {
        Self(Stream::generate(move || rows.next().transpose().map_err(Error::user)))
    }

    /// One row.
    pub fn one(row: T) -> Self {
        Self(Stream::of([row]))
    }
}

impl<T> fmt::Debug for Records<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").finish_non_exhaustive()
    }
}

/// Refuses the settings with which Spark would read other files, and has `format` take its own.
pub(crate) fn configure<F: InputFormat>(format: &mut F, conf: &Conf) -> Result<()> {
    let filters = [
        "spark.hadoop.mapreduce.input.pathFilter.class",
        "spark.hadoop.mapred.input.pathFilter.class",
    ];
    conf.refuse(&filters, str::is_empty, "choose the files with a glob")?;
    let is_hadoops = |class: &str| class.trim().starts_with("org.apache.hadoop.io.compress.");
    let codecs = ["spark.hadoop.io.compression.codecs"];
    conf.refuse(
        &codecs,
        |classes| classes.split(',').all(is_hadoops),
        "use gzip, bzip2, zstd or deflate",
    )?;
    let skipping = [
        "spark.files.ignoreCorruptFiles",
        "spark.files.ignoreMissingFiles",
        "spark.hadoop.mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs",
    ];
    conf.refuse_flag(&skipping, false, "name only what is to be read")?;
    conf.refuse_flag(
        &["spark.hadoopRDD.ignoreEmptySplits"],
        true,
        "expect no partition for an empty file",
    )?;
    format.configure(conf).map_err(Error::user)
}

/// The rows of `split`, with its file's name in any error.
pub(crate) fn read_split<F: InputFormat>(format: &F, split: FileSplit) -> Result<Stream<F::Row>> {
    let path = split.file().path().to_owned();
    let Records(mut rows) = format.read(split).map_err(|error| in_file("read", &path, error))?;
    Ok(Stream::new(move |batch, want| {
        rows.fill(batch, want).map_err(|error| in_file("read", &path, error))
    }))
}
