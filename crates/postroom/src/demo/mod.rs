//! A sample mailbox, and a tour of it.

mod invoice;
mod sample;
mod tour;

pub(crate) use sample::Sample;
pub(crate) use tour::tour;
