//! The crate, through its public API.
#![cfg(test)]

mod office;
mod pdf;
mod picture;
mod text;
