//! What every format's reader shares, and the choice among them by a file's content.

mod input;
mod output;
mod package;

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use self::input::Input;
pub(crate) use self::input::detect;
pub use self::output::Output;
pub(crate) use self::package::unpack;
pub use self::package::{Compound, Zip};
use crate::{Document, Error, Event, Options};

/// Reads a file in this process, with no sandbox: only for files that the caller made itself.
pub fn read_here(bytes: &[u8], name: &str, options: &Options) -> Document {
    let document = Mutex::new(Document::default());
    let emit = |event| document.lock().unwrap_or_else(PoisonError::into_inner).apply(event);
    let input = Input::new(bytes, name, options, Instant::now() + Duration::from_secs(20));
    emit(Event::End(
        read(&input, &Output::new(&emit, options.pages.clone(), u32::MAX, None)).err(),
    ));
    document.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// How many threads a reader should keep busy.
pub fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4))
}

/// The name and bytes of the inner file at `index`.
pub(crate) fn extract(input: &Input<'_>, index: u32) -> Result<(String, Vec<u8>), Error> {
    let out = Output::new(&drop, input.options.pages.clone(), 0, Some(index));
    let outcome = read(input, &out);
    out.extracted().unwrap_or_else(|| Err(outcome.err().unwrap_or(Error::NoInnerFile)))
}

pub(crate) fn read(input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    if input.bytes.is_empty() {
        return Err(Error::damaged("it is empty"));
    }
    let mut outcomes = READERS.iter().map(|reader| reader(input, out));
    outcomes.find(|outcome| *outcome != Err(Error::Unrecognised)).unwrap_or_else(
        || match EXTENSIONS.split(' ').find(|extension| input.has_extension(extension)) {
            Some(extension) => {
                Err(Error::Damaged(format!("it is named .{extension}, and is none")))
            }
            None => Err(Error::Unrecognised),
        },
    )
}

/// Answers [`Error::Unrecognised`], having emitted nothing, when the file is not of its format.
type Reader = fn(&Input<'_>, &Output<'_>) -> Result<(), Error>;

const READERS: &[Reader] = &[
    // Formats with a signature.
    crate::pdf::read,
    crate::picture::read,
    // Office files, some of which are zips or text.
    crate::office::read,
    // Containers, then any text.
    crate::container::read,
    crate::text::read,
];

/// A file that has one of these names and no reader is not merely of another kind.
const EXTENSIONS: &str = "doc docx gif jpeg jpg odp ods odt pdf png ppt pptx xls xlsx zip";
