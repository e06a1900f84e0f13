//! RDDs from files, and files from RDDs.

use std::fmt::Display;
use std::io::{Read, Write};

use bytes::Bytes;

use super::Rdd;
use crate::context::JobOptions;
use crate::error::IoContext;
use crate::executor::Part;
use crate::io::{
    self, AttemptFile, Decoding, InputFile, Save, Split, Splitter, SubFolders, TextReader,
};
use crate::stream::Stream;
use crate::{Captured, Context, Data, Error, Input, Output, Portable, Result, Text, capture};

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
        let read = |(split, decoding): &(Split, Decoding), part: &Part| {
            part.record(|metrics| metrics.input_bytes += split.end - split.start);
            Ok(io::lines(split.open_lines(*decoding)?))
        };
        self.files("TextFileRDD", input.into(), SubFolders::Refuse, |files| files.cut(1), read)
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
        self.whole_files("WholeTextFileRDD", input.into(), |file, decoding| {
            Ok(TextReader::new(file.open()?, file.path().into(), 0, decoding).read_all()?.into())
        })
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
        self.whole_files("BinaryFileRDD", input.into(), |file, _| {
            let mut bytes = Vec::with_capacity(file.length as usize);
            file.open_raw()?.read_to_end(&mut bytes).doing("read", file.path())?;
            Ok(bytes.into())
        })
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
        if !(1..=io::LARGEST_RECORD).contains(&length) {
            return self
                .failing(Error::invalid("binary records need a length from 1 byte to 2 GiB"));
        }
        let read = capture!([length], move |(split, _): &(Split, Decoding), part: &Part| {
            part.record(|metrics| metrics.input_bytes += split.end - split.start);
            Ok(io::records(split.open()?, split.file.path().into(), *length))
        });
        self.files(
            "BinaryRecordRDD",
            input.into(),
            SubFolders::Refuse,
            move |files| files.cut(length as u64),
            read,
        )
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
        self.objects("ObjectFileRDD", input.into(), ())
    }

    /// `owner` lives as long as the RDD.
    pub(super) fn objects<T: Data>(
        &self,
        kind: &'static str,
        input: Input,
        owner: impl Send + Sync + 'static,
    ) -> Rdd<T> {
        let each_file = move |files: &Splitter| {
            let _ = &owner;
            Ok(files.pack().concat())
        };
        self.files(
            kind,
            input,
            SubFolders::Refuse,
            each_file,
            |(file, _): &(InputFile, _), part: &Part| {
                part.record(|metrics| metrics.input_bytes += file.length);
                io::objects::read(file)
            },
        )
    }

    fn whole_files<T: 'static>(
        &self,
        kind: &'static str,
        input: Input,
        read: impl Fn(&InputFile, Decoding) -> Result<T> + Portable,
    ) -> Rdd<(Text, T)> {
        let read_pack = move |(pack, decoding): &(Vec<InputFile>, Decoding), part: &Part| {
            part.record(|metrics| {
                metrics.input_bytes += pack.iter().map(|file| file.length).sum::<u64>()
            });
            let (read, decoding) = (read.clone(), *decoding);
            // Each file is a batch of its own, however large the next one is.
            let contents = move |file: InputFile| {
                io::check_whole(file.path(), file.length)?;
                Ok(Stream::of([(file.place.uri().into(), read(&file, decoding)?)]))
            };
            Ok(Stream::concat(pack.clone().into_iter().map(contents)))
        };
        self.files(kind, input, SubFolders::Skip, |files| Ok(files.pack()), read_pack)
    }

    /// A source whose partitions `divide` makes from the files of `input`.
    fn files<P: Data, T: 'static>(
        &self,
        kind: &'static str,
        input: Input,
        sub_folders: SubFolders,
        divide: impl Fn(&Splitter) -> Result<Vec<P>> + Send + Sync + 'static,
        read: impl Fn(&(P, Decoding), &Part) -> Result<Stream<T>> + Portable,
    ) -> Rdd<T> {
        let (name, cores, default_decoding) =
            (input.name(), self.default_parallelism(), self.0.settings.decoding);
        let sub_folders =
            if self.0.settings.reads_sub_folders { SubFolders::Read } else { sub_folders };
        let (conf, driver) = (self.file_settings(), self.0.driver.clone());
        let is_cluster = self.0.settings.is_cluster();
        let list = move || {
            let decoding = input.decoding(default_decoding)?;
            let files = input.list(sub_folders, &conf)?;
            driver.require_shared(files.iter().map(|file| &file.place))?;
            let files = Splitter::new(files, &input, cores, is_cluster);
            Ok((
                divide(&files)?.into_iter().map(|slice| (slice, decoding)).collect(),
                files.reducers,
            ))
        };
        self.source(kind, list, move |slice: Captured<_>, part| read(&slice, part)).set_name(name)
    }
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
        self.save(output.into(), |rows, mut file| {
            rows.for_each_batch(|mut rows| {
                file.write_with(|out| rows.try_for_each(|row| writeln!(out, "{row}")))
            })?;
            Ok(file)
        })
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
        self.save(output.into(), io::objects::write)
    }

    fn save(
        &self,
        output: Output,
        write: impl Fn(Stream<T>, AttemptFile) -> Result<AttemptFile> + Portable,
    ) -> Result<()> {
        let save = Save::begin(output, &self.context().file_settings())?;
        let destination = &save.destination;
        self.context().0.driver.require_shared([&destination.folder])?;
        let write_part = capture!([destination], move |rows, part: &Part| {
            let written = destination.write(
                part.task().task_attempt_id(),
                part.index(),
                part.partitions(),
                |file| write(rows, file),
            )?;
            part.record(|metrics| metrics.output_bytes += written.bytes);
            Ok(written)
        });
        save.commit(&self.action(write_part).run(JobOptions::default())?)
    }
}
