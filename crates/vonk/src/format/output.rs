//! Where to save, and the trait that writes a format.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Compression, in_file};
use crate::error::IoContext;
use crate::store::{AttemptWriter, Save, SaveMode, SaveOptions, Staging, StoragePath, Written};
use crate::{BoxError, Conf, Data, Result, Rows};

const BUFFER: usize = 256 << 10;

/// Where to save, and how. A plain path converts to one.
///
/// ```
/// let output = vonk::Output::new("counts").compression(vonk::Compression::Zstd).overwrite();
/// ```
#[derive(Clone, Debug)]
pub struct Output {
    path: PathBuf,
    overwrites: bool,
    compression: Option<Compression>,
    pub(crate) settings: Conf,
}

impl Output {
    /// Saves uncompressed files in the folder or under the `s3://` URL `path`, which must not exist.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let settings = Conf(BTreeMap::new());
        Self { path: path.as_ref().into(), overwrites: false, compression: None, settings }
    }

    /// Replaces an existing folder and all that is in it, once the job has succeeded.
    #[must_use]
    pub fn overwrite(self) -> Self {
        Self { overwrites: true, ..self }
    }

    /// Compresses each file.
    #[must_use]
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression: Some(compression), ..self }
    }

    /// Takes the place of one of the context's settings, for this output.
    #[must_use]
    pub fn set(self, key: impl Into<String>, value: impl ToString) -> Self {
        Self { settings: self.settings.set(key, value), ..self }
    }

    /// Begins to save files whose names end in `extension`.
    pub(crate) fn begin(
        &self,
        extension: &str,
        conf: &Conf,
        is_cluster: bool,
    ) -> Result<(Save, SaveTarget)> {
        self.check_settings(conf)?;
        let mode = match conf.flag("spark.hadoop.validateOutputSpecs")? {
            _ if self.overwrites => SaveMode::Overwrite,
            Some(false) => SaveMode::Merge,
            _ => SaveMode::ErrorIfExists,
        };
        let syncs = conf.flag("vonk.output.sync")?.unwrap_or(true);
        let options = SaveOptions { mode, syncs, is_remote: is_cluster };
        let save = Save::begin(StoragePath::of_data(&self.path, conf)?, options)?;
        let ending = format!("{extension}{}", self.compression.map_or("", Compression::ending));
        let destination =
            SaveTarget { staging: save.staging.clone(), ending, compression: self.compression };
        Ok((save, destination))
    }

    /// Refuses the settings with which Spark would write something else.
    fn check_settings(&self, conf: &Conf) -> Result<()> {
        if self.compression.is_none() {
            let compress = [
                "spark.hadoop.mapreduce.output.fileoutputformat.compress",
                "spark.hadoop.mapred.output.compress",
            ];
            conf.refuse_flag(&compress, false, "give the codec to the save itself")?;
        }
        let marks = ["spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs"];
        conf.refuse_flag(&marks, true, "delete _SUCCESS after the save")?;
        let is_default = |mask: &str| mask.trim().trim_start_matches('0') == "22";
        conf.refuse(
            &["spark.hadoop.fs.permissions.umask-mode"],
            is_default,
            "set the process's umask",
        )
    }
}

impl<P: AsRef<Path>> From<P> for Output {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}

/// A way to write rows of type `T` to files, for [`Rdd::save_as`](crate::Rdd::save_as).
///
/// The value is sent to each task, so it can hold options. `examples/fasta.rs` has a whole format.
///
/// ```
/// use std::io::Write;
///
/// use vonk::{BoxError, OutputFormat, PartFile, Rows};
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct BigEndian;
///
/// impl OutputFormat<u32> for BigEndian {
///     fn write(&self, mut rows: Rows<u32>, file: &mut PartFile) -> Result<(), BoxError> {
///         Ok(rows.try_for_each(|number| file.write_all(&number.to_be_bytes()))?)
///     }
/// }
///
/// # let sc = vonk::Context::new(vonk::Conf::new())?;
/// # let folder = tempfile::tempdir()?;
/// # let numbers = folder.path().join("numbers");
/// sc.range_in(1..2, 1).save_as(BigEndian, &numbers)?;
/// assert_eq!(std::fs::read(numbers.join("part-00000"))?, [0, 0, 0, 1]);
/// # Ok::<(), BoxError>(())
/// ```
pub trait OutputFormat<T>: Data {
    /// What follows `part-NNNNN` in a file's name, such as `.csv`. That of a compression comes last.
    const EXTENSION: &'static str = "";

    /// Takes what it needs from the settings, or refuses them. It is called on the driver, once.
    fn configure(&mut self, conf: &Conf) -> Result<(), BoxError> {
        let _ = conf;
        Ok(())
    }

    /// Writes one partition, in a task. An error fails the task, and gets the file's name.
    fn write(&self, rows: Rows<T>, file: &mut PartFile) -> Result<(), BoxError>;
}

/// The file of one partition, buffered and compressed. It shows only once the save is committed.
pub struct PartFile(BufWriter<Box<dyn AttemptWriter>>);

impl Write for PartFile {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl fmt::Debug for PartFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PartFile").finish_non_exhaustive()
    }
}

/// What a task needs in order to write its part.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SaveTarget {
    pub staging: Staging,
    ending: String,
    compression: Option<Compression>,
}

impl SaveTarget {
    /// All names have one width, so that their order is that of the partitions.
    pub fn name(&self, partition: usize, partitions: usize) -> String {
        let width = partitions.saturating_sub(1).to_string().len().max(5);
        format!("part-{partition:0width$}{}", self.ending)
    }

    /// Lets `fill` write the file of one `attempt` at the part called `name`.
    pub fn write(
        &self,
        attempt: u64,
        name: &str,
        fill: impl FnOnce(&mut PartFile) -> Result<(), BoxError>,
    ) -> Result<Written> {
        let path = self.staging.folder.path().join(name);
        let file = self.create(attempt, name).doing("create", &path)?;
        let mut file = PartFile(BufWriter::with_capacity(BUFFER, file));
        fill(&mut file).map_err(|error| in_file("write", &path, error))?;
        let file = file.0.into_inner().map_err(io::IntoInnerError::into_error);
        Ok(Written {
            attempt,
            receipt: file.and_then(AttemptWriter::finish).doing("write", &path)?,
        })
    }

    fn create(&self, attempt: u64, name: &str) -> io::Result<Box<dyn AttemptWriter>> {
        let file = self.staging.folder.file_system().begin_attempt(&self.staging, attempt, name)?;
        match self.compression {
            Some(compression) => compression.writer(file),
            None => Ok(file),
        }
    }
}
