//! Writes a report as JSON, giving up as soon as it is too large or no longer wanted.
//!
//! A long one is compressed for the store meanwhile, a stretch at a time, on other threads.

use std::io;
use std::sync::Mutex;

use bytes::BytesMut;

use super::Problem;
use super::config::Limits;
use super::store::Packed;
use crate::api::Report;
use crate::ir::Stop;

/// Bytes between two looks at the limit and the stop.
const STRETCH: usize = 1 << 19;

/// Takes the JSON off the front of `buffer`. It comes packed too if it is long.
pub fn write(
    buffer: &mut BytesMut,
    report: Report,
    limits: &Limits,
    stop: &Stop,
) -> Result<(BytesMut, Option<Packed>), Problem> {
    buffer.clear();
    let stretches: Mutex<Vec<(usize, BytesMut, Packed)>> = Mutex::default();
    let written = rayon::in_place_scope(|scope| {
        let stretches = &stretches;
        let pass_on = |start: usize, text: BytesMut| {
            scope.spawn(move |_| {
                let packed = Packed::compressed(&text);
                let mut stretches = stretches.lock().expect("no holder can panic");
                stretches.push((start, text, packed));
            })
        };
        let mut writer = Stretches {
            buffer,
            passed: 0,
            allowed: STRETCH.min(limits.max_answer),
            limit: limits.max_answer,
            stop,
            pass_on,
        };
        let written = serde_json::to_writer(&mut writer, &report);
        if writer.passed > 0 {
            writer.end_stretch();
        }
        drop(report);
        written
    });
    stop.check()?;
    written.map_err(|_| Problem::answer_too_large(limits.max_answer))?;
    let mut stretches = stretches.into_inner().expect("no holder can panic");
    stretches.sort_unstable_by_key(|&(start, ..)| start);
    let packed = Packed::joined(stretches.iter().map(|(.., packed)| packed));
    let mut json = buffer.split();
    // This copies nothing while they lie side by side.
    stretches
        .into_iter()
        .for_each(|(_, text, _)| json.unsplit(text));
    Ok((json, packed))
}

struct Stretches<'a, F> {
    buffer: &'a mut BytesMut,
    /// Bytes that have left the buffer, and that it may hold before the next look.
    passed: usize,
    allowed: usize,
    limit: usize,
    stop: &'a Stop,
    pass_on: F,
}

impl<F: Fn(usize, BytesMut)> Stretches<'_, F> {
    #[cold]
    fn make_room(&mut self, bytes: usize) -> io::Result<()> {
        if self.passed + self.buffer.len() + bytes > self.limit || self.stop.check().is_err() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.end_stretch();
        self.allowed = STRETCH.min(self.limit - self.passed);
        Ok(())
    }

    fn end_stretch(&mut self) {
        let (start, text) = (self.passed, self.buffer.split());
        self.passed += text.len();
        (self.pass_on)(start, text);
    }
}

impl<F: Fn(usize, BytesMut)> io::Write for Stretches<'_, F> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.buffer.len() + bytes.len() > self.allowed {
            self.make_room(bytes.len())?;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::Config;

    #[test]
    fn a_report_of_any_length_is_written_whole_and_packed_alike() {
        let (limits, mut buffer) = (Config::of(&[]).limits, BytesMut::with_capacity(1 << 20));
        for lines in [0, 10, 20_000, 500_000, 3] {
            let report = Report {
                id: "x".repeat(2 * lines),
                results: Vec::new(),
                listings: Vec::new(),
                compiled_from: Some((0..lines).map(|line| format!("{line}\n")).collect()),
            };
            let expected = serde_json::to_vec(&report).unwrap();
            let (json, packed) = write(&mut buffer, report, &limits, &Stop::default()).unwrap();
            assert!(json == expected);
            assert_eq!(packed.is_some(), expected.len() > STRETCH);
            let packed = packed.unwrap_or_else(|| Packed::of(&json.freeze()));
            assert_eq!(packed.length(), expected.len());
            assert!(packed.unpack().unwrap() == expected);
        }
    }
}
