//! How files are divided among partitions, by Spark's rules.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::{FileSplit, Input, InputFormat, Records};
use crate::store::InputFile;
use crate::{BoxError, Conf, Result};

/// Hadoop's block size, on a local disk and on S3.
pub(super) const BLOCK_SIZE: u64 = 32 << 20;
const MAX_PARTITION_BYTES: u64 = 128 << 20;
const OPEN_COST: u64 = 4 << 20;

/// The files of one input, for an [`InputFormat`] to divide among partitions.
#[derive(Debug)]
pub struct InputFiles {
    pub(super) files: Vec<InputFile>,
    conf: Conf,
    /// The number of partitions that the user has asked for.
    pub(super) asked: Option<u64>,
    pub(super) cores: u64,
    pub(super) is_cluster: bool,
}

impl InputFiles {
    pub(crate) fn new(
        files: Vec<InputFile>,
        input: &Input,
        conf: Conf,
        cores: usize,
        is_cluster: bool,
    ) -> Self {
        let asked = input.min_partitions.map(|asked| asked.max(1) as u64);
        Self { files, conf, asked, cores: cores as u64, is_cluster }
    }

    /// Each file as one split, in order.
    pub fn whole_files(&self) -> impl Iterator<Item = FileSplit> {
        self.files.iter().map(|file| FileSplit::new(file.clone(), 0..file.length()))
    }

    /// How many partitions the user has asked for. As in Spark, the default is at most two.
    pub fn min_partitions(&self) -> usize {
        self.asked.unwrap_or(self.cores.min(2)) as usize
    }

    pub(super) fn bytes(&self) -> u64 {
        self.files.iter().map(InputFile::length).sum()
    }

    /// A partition for each split, cut at multiples of `unit` as Spark's `textFile` cuts.
    pub fn cut(&self, unit: u64) -> Result<Vec<Vec<FileSplit>>> {
        self.cut_to(self.bytes() / self.min_partitions() as u64, unit)
    }

    /// As Spark's `binaryRecords` cuts: only by blocks, unless partitions have been asked for.
    pub(super) fn cut_by_blocks(&self, unit: u64) -> Result<Vec<Vec<FileSplit>>> {
        let largest = self.hadoop_size(
            "mapreduce.input.fileinputformat.split.maxsize",
            "mapred.max.split.size",
        )?;
        self.cut_to(
            self.asked.map(|asked| self.bytes() / asked).or(largest).unwrap_or(u64::MAX),
            unit,
        )
    }

    fn cut_to(&self, goal: u64, unit: u64) -> Result<Vec<Vec<FileSplit>>> {
        let smallest = self.hadoop_size(
            "mapreduce.input.fileinputformat.split.minsize",
            "mapred.min.split.size",
        )?;
        let on_disk = self.conf.size("spark.hadoop.fs.local.block.size")?;
        let in_buckets = self.conf.size("spark.hadoop.fs.s3a.block.size")?;
        let mut partitions = Vec::new();
        for whole in self.whole_files().filter(|file| file.length() > 0) {
            let block = if whole.file().location.is_local() { on_disk } else { in_buckets };
            let size = goal.min(block.unwrap_or(BLOCK_SIZE)).max(smallest.unwrap_or(1));
            partitions.extend(
                whole.cut((size / unit).max(1) * unit, 1)?.into_iter().map(|split| vec![split]),
            );
        }
        Ok(partitions)
    }

    fn hadoop_size(&self, key: &str, older_key: &str) -> Result<Option<u64>> {
        let size = |key| self.conf.size(&format!("spark.hadoop.{key}"));
        Ok(size(key)?.or(size(older_key)?))
    }

    /// Whole files, packed together as Spark's `wholeTextFiles` packs them.
    pub fn pack(&self) -> Vec<Vec<FileSplit>> {
        pack(self.whole_files(), self.bytes().div_ceil(self.min_partitions() as u64))
    }

    /// As Spark's `binaryFiles` packs them.
    pub(super) fn pack_with_open_cost(&self) -> Result<Vec<Vec<FileSplit>>> {
        let cores = self.cores.max(self.asked.unwrap_or(0));
        Ok(pack(
            self.whole_files(),
            self.size_with_open_cost("spark.files", self.files.len(), cores)?.0,
        ))
    }

    /// The size of a partition where each of `files` also costs something to open, and that cost.
    fn size_with_open_cost(
        &self,
        prefix: &str,
        files: usize,
        partitions: u64,
    ) -> Result<(u64, u64)> {
        let largest = self.conf.size(&format!("{prefix}.maxPartitionBytes"))?;
        let cost = self.conf.size(&format!("{prefix}.openCostInBytes"))?.unwrap_or(OPEN_COST);
        let share = (self.bytes() + cost * files as u64) / partitions;
        Ok((share.max(cost).min(largest.unwrap_or(MAX_PARTITION_BYTES)).max(1), cost))
    }

    /// As Spark SQL divides the files of a table: cut, and then packed, the largest split first.
    fn cut_and_pack(&self, unit: Option<u64>) -> Result<Vec<Vec<FileSplit>>> {
        let count = |text: &str| text.parse().ok().filter(|&count| count > 0);
        let least = self.conf.read("spark.sql.files.minPartitionNum", "a number from 1", count)?;
        let files = Vec::from_iter(self.whole_files().filter(|file| file.length() > 0));
        let (size, cost) =
            self.size_with_open_cost("spark.sql.files", files.len(), least.unwrap_or(self.cores))?;
        let mut splits = Vec::new();
        for whole in files {
            splits.extend(whole.cut(unit.map_or(u64::MAX, |unit| size.next_multiple_of(unit)), 0)?);
        }
        splits.sort_by_key(|split| Reverse(split.length()));
        let mut partitions: Vec<Vec<FileSplit>> = Vec::new();
        let mut filled = 0;
        for split in splits {
            if partitions.is_empty() || filled + split.length() > size {
                partitions.push(Vec::new());
                filled = 0;
            }
            filled += split.length() + cost;
            partitions.last_mut().expect("a partition is open").push(split);
        }
        Ok(partitions)
    }
}

/// Gathers neighbours until they have `size` bytes.
pub(super) fn pack(splits: impl IntoIterator<Item = FileSplit>, size: u64) -> Vec<Vec<FileSplit>> {
    let mut packs: Vec<Vec<FileSplit>> = Vec::new();
    let mut filled = u64::MAX;
    for split in splits {
        if filled >= size.max(1) {
            packs.push(Vec::new());
            filled = 0;
        }
        filled += split.length();
        packs.last_mut().expect("a pack is open").push(split);
    }
    packs
}

/// The format `F`, with the partitions and the settings of Spark SQL's `spark.read`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AsTable<F>(pub F);

impl<F: InputFormat> InputFormat for AsTable<F> {
    type Row = F::Row;
    const NAME: &str = F::NAME;

    fn configure(&mut self, conf: &Conf) -> Result<(), BoxError> {
        let skipping = ["spark.sql.files.ignoreCorruptFiles", "spark.sql.files.ignoreMissingFiles"];
        conf.refuse_flag(&skipping, false, "name only what is to be read")?;
        conf.refuse(&["spark.sql.files.maxPartitionNum"], str::is_empty, "coalesce the RDD")?;
        self.0.configure(conf)
    }

    fn split_unit(&self) -> Option<u64> {
        self.0.split_unit()
    }

    fn partitions(&self, input: &InputFiles) -> Result<Vec<Vec<FileSplit>>, BoxError> {
        Ok(input.cut_and_pack(self.split_unit())?)
    }

    fn read(&self, split: FileSplit) -> Result<Records<F::Row>, BoxError> {
        self.0.read(split)
    }
}
