//! A sample mailbox, and a tour of it.

pub(crate) mod invoice;
mod sample;
mod tour;

pub(crate) use sample::Sample;
pub(crate) use tour::tour;
