//! RDDs from files, and files from RDDs.

use std::fmt::Display;
use std::marker::PhantomData;

use bytes::Bytes;

use super::Rdd;
use super::sources::erase;
use crate::context::JobOptions;
use crate::format::{
    self, BinaryFileFormat, FixedLengthFormat, InputFiles, ObjectFormat, TextFormat,
    WholeTextFormat,
};
use crate::lineage::{Listing, Piece};
use crate::stream::Stream;
use crate::task::PartitionContext;
use crate::{
    Captured, Conf, Context, Data, Error, FileSplit, Input, InputFormat, Output, OutputFormat,
    Result, Rows, Text, capture,
};

/// What a task needs in order to read a partition, or a piece of one.
type FileSlice<F> = (F, Vec<FileSplit>);

impl Context {
    /// The lines of text files, without their endings. See [`Input`] for what can be named.
    ///
    /// Files that end in `.gz`, `.bz2`, `.zst` or `.deflate` are decompressed, each by one task.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("poem.txt");
    /// std::fs::write(&path, "one\r\ntwo").unwrap();
    /// assert_eq!(sc.text_file(&path).collect()?, ["one", "two"]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn text_file(&self, input: impl Into<Input>) -> Rdd<Text> {
        let _scope = self.operation("text_file");
        self.read_files(TextFormat::default(), input)
    }

    /// Each file as its URL and its whole text. Small files share a partition.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// # let folder = tempfile::tempdir().unwrap();
    /// std::fs::write(folder.path().join("poem.txt"), "one\ntwo").unwrap();
    /// let (uri, text) = sc.whole_text_files(folder.path()).first()?;
    /// assert!(uri.ends_with("/poem.txt") && text == "one\ntwo");
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn whole_text_files(&self, input: impl Into<Input>) -> Rdd<(Text, Text)> {
        let _scope = self.operation("whole_text_files");
        self.read_files(WholeTextFormat::default(), input)
    }

    /// Each file as its URL and its bytes, as they are stored.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// # let folder = tempfile::tempdir().unwrap();
    /// std::fs::write(folder.path().join("image"), [1, 2, 3]).unwrap();
    /// assert_eq!(sc.binary_files(folder.path()).values().first()?, [1, 2, 3][..]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn binary_files(&self, input: impl Into<Input>) -> Rdd<(Text, Bytes)> {
        let _scope = self.operation("binary_files");
        self.read_files(BinaryFileFormat, input)
    }

    /// The records of files in which each has `length` bytes. A shorter last one is an error.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// # let folder = tempfile::tempdir().unwrap();
    /// std::fs::write(folder.path().join("pairs"), "aabbcc").unwrap();
    /// assert_eq!(sc.binary_records(folder.path(), 2).collect()?, ["aa", "bb", "cc"]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn binary_records(&self, input: impl Into<Input>, length: usize) -> Rdd<Bytes> {
        let _scope = self.operation("binary_records");
        self.read_files(FixedLengthFormat { length }, input)
    }

    /// The rows that [`Rdd::save_as_object_file`] saved, with a partition for each file.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("digits");
    /// sc.range_in(0..9, 3).save_as_object_file(&path)?;
    /// assert_eq!(sc.object_file::<i32>(&path).num_partitions()?, 3);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn object_file<T: Data>(&self, input: impl Into<Input>) -> Rdd<T> {
        let _scope = self.operation("object_file");
        self.read_files(ObjectFormat(PhantomData), input)
    }

    /// The rows that `format` finds in the files of `input`. [`InputFormat`] has an example.
    #[track_caller]
    pub fn read_files<F: InputFormat>(&self, format: F, input: impl Into<Input>) -> Rdd<F::Row> {
        let _scope = self.operation("read_files");
        let settings = self.file_settings_from_now();
        self.files(format, input.into(), settings)
    }

    /// A source that lists `input`, with the `settings` of that moment, when it is first needed.
    pub(super) fn files<F: InputFormat>(
        &self,
        format: F,
        input: Input,
        settings: impl Fn() -> Conf + Send + Sync + 'static,
    ) -> Rdd<F::Row> {
        let name = input.name();
        let driver = self.0.driver.clone();
        let cores = self.default_parallelism();
        let is_cluster = self.0.settings.deployment.is_cluster();
        let list = move || {
            let conf = settings().overlaid(input.settings.iter());
            let mut format = format.clone();
            format::configure(&mut format, &conf)?;
            let mut files = input.list::<F>(&conf)?;
            driver.require_shared(files.iter().map(|file| &file.location))?;
            let listed = is_cluster.then(std::time::SystemTime::now);
            files.iter_mut().for_each(|file| file.version.listed = listed);
            listing(format, &InputFiles::new(files, &input, conf, cores, is_cluster))
        };
        self.source(F::NAME, list, read_slice::<F>).set_name(name)
    }
}

fn listing<F: InputFormat>(format: F, files: &InputFiles) -> Result<Listing> {
    let partitions = format.partitions(files).map_err(Error::user)?;
    let slice = |splits| erase::<FileSlice<F>>((format.clone(), splits));
    let pieces = files.pieces(&partitions, format.split_unit())?;
    Ok(Listing {
        pieces: pieces
            .into_iter()
            .map(|(partition, splits)| Piece { partition, slice: slice(splits) })
            .collect(),
        slices: partitions.into_iter().map(slice).collect(),
        reducers: files.reducers(),
    })
}

fn read_slice<F: InputFormat>(
    slice: Captured<FileSlice<F>>,
    part: &PartitionContext,
) -> Result<Stream<F::Row>> {
    let (format, splits) = slice.value().clone();
    let part = part.clone();
    Ok(Stream::concat(splits.into_iter().map(move |split| {
        part.record(|metrics| metrics.input_bytes += split.length());
        format::read_split(&format, split)
    })))
}

impl<T: 'static> Rdd<T> {
    /// Saves each row as a line, in a folder with a `part-NNNNN` for each partition and `_SUCCESS`.
    ///
    /// The folder appears whole or not at all; in a bucket, `_SUCCESS` comes last.
    /// If it exists, nothing runs, unless the [`Output`]
    /// says to overwrite it.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("digits");
    /// sc.range(0..3).save_as_text_file(&path)?;
    /// assert_eq!(sc.text_file(&path).collect()?, ["0", "1", "2"]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn save_as_text_file(&self, output: impl Into<Output>) -> Result<()>
    where
        T: Display,
    {
        let _scope = self.operation("save_as_text_file");
        self.save_as(TextFormat::default(), output)
    }

    /// Saves the rows in vonk's own format, in a folder like that of
    /// [`save_as_text_file`](Self::save_as_text_file).
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("points");
    /// sc.parallelize([(1, 0.5)]).save_as_object_file(&path)?;
    /// assert_eq!(sc.object_file::<(i32, f64)>(&path).collect()?, [(1, 0.5)]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn save_as_object_file(&self, output: impl Into<Output>) -> Result<()>
    where
        T: Data,
    {
        let _scope = self.operation("save_as_object_file");
        self.save_as(ObjectFormat(PhantomData), output)
    }

    /// Saves the rows as `format` writes them, in a folder like that of
    /// [`save_as_text_file`](Self::save_as_text_file). [`OutputFormat`] has an example.
    #[track_caller]
    pub fn save_as<F: OutputFormat<T>>(&self, format: F, output: impl Into<Output>) -> Result<()> {
        let _scope = self.operation("save_as");
        self.save(format, output.into(), &self.context().file_settings())
    }

    pub(super) fn save<F: OutputFormat<T>>(
        &self,
        mut format: F,
        output: Output,
        conf: &Conf,
    ) -> Result<()> {
        let sc = self.context();
        let conf = conf.overlaid(output.settings.iter());
        format.configure(&conf).map_err(Error::user)?;
        let (save, destination) =
            output.begin(F::EXTENSION, &conf, sc.0.settings.deployment.is_cluster())?;
        sc.0.driver.require_shared([&destination.staging.folder])?;
        let write_part = capture!([format, destination], move |rows, part: &PartitionContext| {
            let name = destination.name(part.index(), part.partitions());
            let attempt = part.task().task_attempt_id();
            let written =
                destination.write(attempt, &name, |file| format.write(Rows::new(rows), file))?;
            part.record(|metrics| metrics.output_bytes += written.receipt.bytes);
            Ok(written)
        });
        let parts = self.action(write_part).run(JobOptions::default())?;
        let names = (0..).map(|partition| destination.name(partition, parts.len()));
        save.commit(&names.zip(&parts).collect::<Vec<_>>())
    }
}
