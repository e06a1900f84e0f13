//! Partitions through external programs.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crossbeam_channel::{Receiver, Select, Sender};

use super::Rdd;
use crate::clock::BatchTimer;
use crate::error::IoContext;
use crate::format::{Decoding, LineEndings, TextReader, lines};
use crate::stream::{BATCH, Cursor, Stream};
use crate::task::PartitionContext;
use crate::{Captured, Error, Result, Text};

/// How often a task that waits for its program looks whether it has been cancelled.
const TICK: Duration = Duration::from_millis(100);
/// About how many bytes of rows the program is sent at a time.
const CHUNK: usize = 64 << 10;

impl<T: Display + 'static> Rdd<T> {
    /// Runs a program for each partition, writes the rows to it as lines, and gives the lines that
    /// it prints. An exit status other than 0 fails the task.
    ///
    /// `command` is the program and its arguments. No shell is involved.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize(['a', 'b']).pipe(["tr", "a-z", "A-Z"]).collect()?, ["A", "B"]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn pipe(&self, command: impl IntoIterator<Item: AsRef<OsStr>>) -> Rdd<Text> {
        self.pipe_with(
            command.into_iter().map(|word| word.as_ref().into()).collect(),
            Vec::new(),
            true,
        )
    }

    #[track_caller]
    pub(crate) fn pipe_with(
        &self,
        command: Vec<OsString>,
        variables: Vec<(OsString, OsString)>,
        checks: bool,
    ) -> Rdd<Text> {
        let _scope = self.operation("pipe");
        if command.is_empty() {
            return self.context().failing(Error::invalid("pipe needs a program to run"));
        }
        let given = Captured::new((command, variables, checks, self.context().0.settings.decoding));
        self.map_part(given, |rows, given, part| {
            let (words, variables, checks, decoding) = given.value();
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]).envs(variables.iter().cloned());
            let mut pipe = Pipe::start(command, rows, *checks, *decoding, part.clone())?;
            Ok(Stream::concat(std::iter::from_fn(move || {
                pipe.next_lines().map(|l| l.map(Stream::of)).transpose()
            })))
        })
    }
}

/// A running program. Two threads serve its pipes, so that it never waits on the task's thread.
struct Pipe<T> {
    child: Child,
    program: OsString,
    checks: bool,
    rows: Cursor<T>,
    /// Gone once the rows have ended or the program has stopped reading.
    input: Option<Sender<Vec<u8>>>,
    output: Receiver<Result<Vec<Text>>>,
    part: PartitionContext,
}

impl<T: Display + 'static> Pipe<T> {
    fn start(
        mut command: Command,
        rows: Stream<T>,
        checks: bool,
        decoding: Decoding,
        part: PartitionContext,
    ) -> Result<Self> {
        let program = command.get_program().to_owned();
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .doing("run", program.as_ref())?;
        let (mut stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).expect("both are piped");

        let (input, chunks) = crossbeam_channel::bounded::<Vec<u8>>(2);
        std::thread::spawn(move || chunks.iter().try_for_each(|chunk| stdin.write_all(&chunk)));
        let (printed, output) = crossbeam_channel::bounded(2);
        let name = format!("the output of {}", program.display());
        std::thread::spawn(move || {
            let lines = lines(
                TextReader::of_program(Box::new(stdout), name.into(), decoding),
                LineEndings::Lf,
            );
            let read = lines.for_each_batch(|lines| {
                printed.send(Ok(lines.collect())).map_err(|_| Error::Stopped)
            });
            read.or_else(|error| printed.send(Err(error)))
        });
        Ok(Self {
            child,
            program,
            checks,
            rows: Cursor::new(rows),
            input: Some(input),
            output,
            part,
        })
    }

    /// Feeds the program until it has printed something.
    fn next_lines(&mut self) -> Result<Option<Vec<Text>>> {
        loop {
            self.part.check_cancelled()?;
            let mut select = Select::new();
            let printed = select.recv(&self.output);
            self.input.as_ref().map(|input| select.send(input));
            match select.ready_timeout(TICK) {
                // This is the only sender, so the room that there is now stays.
                Ok(ready) if ready != printed => self.feed()?,
                Ok(_) => match self.output.try_recv() {
                    Ok(lines) => return lines.map(Some),
                    Err(error) if error.is_disconnected() => return self.finish().map(|()| None),
                    Err(_) => {}
                },
                Err(_) => {}
            }
        }
    }

    fn feed(&mut self) -> Result<()> {
        let mut chunk = Vec::new();
        let timer = BatchTimer::start();
        while chunk.len() < CHUNK
            && (chunk.is_empty() || !timer.is_up())
            && let Some(row) = self.rows.next_of(BATCH)?
        {
            writeln!(chunk, "{row}").doing("write to", self.program.as_ref())?;
        }
        self.input =
            self.input.take().filter(|input| !chunk.is_empty() && input.send(chunk).is_ok());
        Ok(())
    }

    /// The program has closed its output. It still gets the rest of the rows, if it takes them.
    fn finish(&mut self) -> Result<()> {
        while self.input.is_some() {
            self.feed()?;
        }
        let program = Path::new(&self.program);
        match self.child.wait().doing("wait for", program)? {
            status if self.checks && !status.success() => {
                Err(Error::io("pipe through", program, status))
            }
            _ => Ok(()),
        }
    }
}

impl<T> Drop for Pipe<T> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
